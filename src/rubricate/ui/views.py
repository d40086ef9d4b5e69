"""What all pages share. A view is a plain function, which runs in a thread of its own."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from rubricate.errors import StudyError, disk_problem, dollars
from rubricate.ui.access import TOKENS, Handler, Tokens
from rubricate.ui.workspace import WORKSPACE, Workspace

_templates = Environment(
    loader=PackageLoader("rubricate.ui"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"dollars": dollars, "count": "{:,}".format, "json": json.dumps}

Body = TypeVar("Body")

routes = web.RouteTableDef()


@dataclass
class Visit:
    workspace: Workspace
    tokens: Tokens
    given: dict[str, Any]
    """The query, and the JSON of a POST."""

    def text(self, name: str) -> str:
        return str(self.given.get(name) or "")

    def number(self, name: str, default: int) -> int:
        text = self.text(name)
        return int(text) if text.isdecimal() and len(text) < 10 else default

    def parse(self, kind: type[Body]) -> Body:
        try:
            return msgspec.convert(self.given, kind)
        except msgspec.ValidationError as error:
            raise web.HTTPBadRequest(text=str(error)) from None

    def url(self, path: str, **query: Any) -> str:
        return f"{path}?{urlencode({'token': self.given['token']} | query)}"

    def html(self, template: str, **values: Any) -> str:
        is_owner = self.given["token"] == self.tokens.owner
        shared = {"url": self.url, "is_owner": is_owner, "folder": self.workspace.root.resolve()}
        return _templates.get_template(f"{template}.html").render(shared | values)


View = Callable[[Visit], str | dict[str, Any] | web.StreamResponse]


def visit_of(request: web.Request, body: dict[str, Any] | None = None) -> Visit:
    return Visit(request.app[WORKSPACE], request.app[TOKENS], (body or {}) | dict(request.query))


def _route(method: str, path: str) -> Callable[[View], View]:
    def register(view: View) -> View:
        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                body = dict(await request.json()) if method == "POST" else {}
            except (ValueError, TypeError):
                raise web.HTTPBadRequest(text="Expected a JSON object.") from None
            answer = await asyncio.to_thread(view, visit_of(request, body))
            if isinstance(answer, str):
                return web.Response(text=answer, content_type="text/html")
            return web.json_response(answer) if isinstance(answer, dict) else answer

        routes.route(method, path)(handle)
        return view

    return register


get, post = partial(_route, "GET"), partial(_route, "POST")


@web.middleware
async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A script gets problems as JSON, and a person as a page."""
    visit = visit_of(request)
    is_page = "text/html" in request.headers.get("Accept", "")
    is_start = request.path.split("/")[1] in ("", "start", "static")
    if is_page and not is_start and not visit.workspace.config_path.exists():
        raise web.HTTPFound(visit.url("/"))
    try:
        return await handler(request)
    except StudyError as error:
        problems = list(error.problems)
    except OSError as error:
        problems = [disk_problem(error)]
    if not is_page:
        return web.json_response({"problems": problems}, status=422)
    page = visit.html("problems", problems=problems, page=request.path.split("/")[1])
    return web.Response(text=page, content_type="text/html", status=422)
