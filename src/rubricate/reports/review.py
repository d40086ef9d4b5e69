"""A plan for people and for the record: `REVIEW.md`, `manifest.json` and the project's snapshot."""

import platform
import subprocess
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from shlex import quote as shell_quote
from typing import Any

import msgspec
import numpy as np
import yaml

from rubricate.dispatch.plan import DROPPED, Plan
from rubricate.dispatch.quote import Quote, quote, unknown_price
from rubricate.errors import dollars, listed
from rubricate.files import sha256_of, write_json, write_text
from rubricate.providers.prices import Prices, prices_for
from rubricate.reports.page.markup import fenced
from rubricate.study.model import Run, Study

PACKAGES = ("rubricate", "snakemake", "pyarrow", "numpy", "msgspec", "jsonschema-rs", "wreq")
PACKAGES_OF_KIND = {"openai": ["openai"], "anthropic": ["anthropic"], "local": ["onnxruntime"]}
LONGEST_PROMPT_SHOWN = 20_000


def write_review(study: Study, run: Run, plan: Plan, settings: dict[str, Any]) -> None:
    definition, snapshot = plan.definition, run.folder / "project_snapshot"
    write_text(
        snapshot / "project.yaml", yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    )
    write_text(snapshot / "system.txt", definition.system)
    write_text(snapshot / "user.txt", definition.user)
    write_json(snapshot / "schema.json", definition.schema)
    prices = prices_for(run.protocol.provider, run.execution, definition.options)
    cost = quote(plan, np.ones(plan.outline.keys, bool), prices)
    write_json(run.folder / "manifest.json", _manifest(study, run, plan, prices, cost))
    write_text(run.folder / "REVIEW.md", _review(study, run, plan, prices, cost))


def _git_commit(folder: Path) -> str | None:
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "rev-parse", "HEAD"]
        return (
            subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL).decode().strip()
        )
    return None


def _manifest(
    study: Study, run: Run, plan: Plan, prices: Prices | None, cost: Quote
) -> dict[str, Any]:
    definition, outline, snapshot = plan.definition, plan.outline, run.folder / "project_snapshot"
    packages = [*PACKAGES, *PACKAGES_OF_KIND.get(definition.kind, [])]
    return {
        "project": study.config.project.name,
        "run": run.name,
        "protocol": run.protocol.name,
        "fingerprint": outline.fingerprint,
        "draw": run.draw,
        "selection": run.selection,
        "provider": run.protocol.provider_name,
        "provider_kind": definition.kind,
        "provider_options": definition.options,
        "model_requested": definition.model,
        "models_returned": [],
        "execution": run.execution,
        "prompt_version": run.protocol.prompt.version,
        "rows": outline.rows,
        "blank_rows": outline.blank_rows,
        "truncated_rows": outline.truncated_rows,
        "dropped_rows": outline.dropped_rows,
        "replicates": outline.replicates,
        "requests": outline.requests,
        "segments": len(outline.segments),
        "cost_estimate": asdict(cost),
        "prices_per_million": msgspec.to_builtins(prices),
        "source_sha256": sha256_of(study.input_path),
        "system_prompt_sha256": sha256_of(snapshot / "system.txt"),
        "user_prompt_sha256": sha256_of(snapshot / "user.txt"),
        "schema_sha256": sha256_of(snapshot / "schema.json"),
        "config_sha256": sha256_of(snapshot / "project.yaml"),
        "files_sha256": {path.name: sha256_of(path) for path in run.protocol.files},
        "python_version": platform.python_version(),
        "package_versions": {name: version(name) for name in packages},
        "git_commit": _git_commit(study.folder),
    }


def describe_prices(run: Run, prices: Prices | None) -> str:
    if prices is None:
        return unknown_price(run)
    if prices.free:
        return "free, so no approval is needed"
    origin = f"{prices.source}, {prices.date}" if prices.date else "the config"
    return f"${prices.input:g} in, ${prices.output:g} out, for a million tokens (from {origin})"


def first_prompt(plan: Plan) -> dict[str, str]:
    """The first request of the plan, part by part, as the model will see it."""
    first = next(plan.packs(range(plan.outline.keys)), None)
    if first is None:
        return {}
    request = plan.request(first)[0]
    parts = {"System": request.system, "User": request.user}
    if categories := plan.definition.categories:
        texts = (text for variable in categories.values() for text in variable.values())
        parts = {"The row": request.user, "Compared with": "\n".join(texts)}
    return parts | ({"Attached": request.attachment.path.name} if request.attachment else {})


def _fenced(text: str) -> str:
    more = "\n[...]" if len(text) > LONGEST_PROMPT_SHOWN else ""
    return fenced(text[:LONGEST_PROMPT_SHOWN] + more)


def _review(study: Study, run: Run, plan: Plan, prices: Prices | None, cost: Quote) -> str:
    outline, project = plan.outline, study.config.project
    facts = {
        "Study": project.name,
        "Purpose": project.description,
        "Protocol": f"{run.protocol.name} ({outline.fingerprint})",
        "Model": f"{plan.definition.model or run.protocol.provider.function}, {run.execution}",
        "Selection": f"{run.selection}: {listed(plan.ids)}",
        "Rows": f"{outline.rows:,}, of which {outline.blank_rows:,} are blank",
        "Truncated": outline.truncated_rows and f"{outline.truncated_rows:,} rows",
        "Dropped": outline.dropped_rows and f"{outline.dropped_rows:,} duplicates; see {DROPPED}",
        "Answers": f"{outline.keys:,}",
        "Requests": f"{outline.requests:,}",
        "Segments": f"{len(outline.segments):,}",
        "Tokens": f"about {cost.input_tokens:,} in and {cost.output_tokens:,} out",
        "Prices": describe_prices(run, prices),
        "Expected cost": dollars(cost.expected_usd),
        "Maximum cost": f"{dollars(cost.maximum_usd)}, if each request is sent once",
    }
    blocks = [
        "# Review",
        _fenced("\n".join(f"{k + ':':15}{v}" for k, v in ({"Run": run.name} | facts).items() if v)),
        "These figures are for the run from scratch, and guess at the length of replies. The exact "
        "requests are in `api_requests/`.",
    ]
    if not (prices and prices.free):
        name = shell_quote(run.name.partition("/")[0])
        blocks += [
            "This command shows what is left to buy, with the real tokens of any pilot, and asks "
            "before it allows that:",
            _fenced(f"rubricate approve {name}{study.config_flag}"),
        ]
    blocks.append("## The first prompt")
    for part, text in first_prompt(plan).items():
        blocks += [f"### {part}", _fenced(text)]
    return "\n\n".join(blocks) + "\n"
