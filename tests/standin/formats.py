"""Reading requests and writing replies in the three APIs."""

import math
import re
from base64 import b64decode

from standin.calls import Call, require
from standin.rules import check_schema

OPENAI = (
    "model temperature top_p store metadata service_tier user safety_identifier "
    "prompt_cache_key prompt_cache_options prompt_cache_retention tools tool_choice top_logprobs"
)
RESPONSES = {
    *OPENAI.split(),
    "input",
    "instructions",
    "max_output_tokens",
    "text",
    "reasoning",
    "include",
    "truncation",
}
MESSAGES = {
    "model",
    "max_tokens",
    "messages",
    "system",
    "output_config",
    "thinking",
    "metadata",
    "stop_sequences",
    "service_tier",
    "cache_control",
    "tools",
    "tool_choice",
}
SAMPLING = {"temperature", "top_p", "top_k"}
PARTS = {
    "chat": {"text", "image_url", "file"},
    "responses": {"input_text", "input_image", "input_file"},
    "messages": {"text", "image", "document"},
}


def explicit_caching(model):
    return bool(re.match(r"gpt-(5\.[6-9]|[6-9])", model))


def read_request(api, body, version):
    require(isinstance(body, dict) and isinstance(body.get("model"), str), "model is required")
    call = Call(api, body, body["model"], math.inf)
    system, messages = READERS[api](call, body, version)
    for message in [{"role": "system", "content": system}] * bool(system) + messages:
        _take(call, "user" if message["role"] == "user" else "system", message["content"])
    require(call.user or call.files, "A user message is required.")
    return call


def _chat(call, body, version):
    call.limit = body.get("max_tokens", math.inf)
    if form := body.get("response_format"):
        require(form["type"] == "json_schema", "Only json_schema is supported.")
        _openai_format(call, form["json_schema"])
    return None, body["messages"]


def _responses(call, body, version):
    known = RESPONSES - (set() if explicit_caching(call.model) else {"prompt_cache_options"})
    require(
        not (unknown := body.keys() - known), f"Unknown parameter: {unknown}.", "unknown_parameter"
    )
    call.limit = body.get("max_output_tokens", math.inf)
    require(
        call.limit >= 16,
        "Invalid 'max_output_tokens': expected at least 16.",
        "integer_below_min_value",
    )
    if form := body.get("text", {}).get("format"):
        require(form["type"] == "json_schema", "Only json_schema is supported.")
        _openai_format(call, form)
    given = body["input"]
    return body.get("instructions"), [{"role": "user", "content": given}] if isinstance(
        given, str
    ) else given


def _openai_format(call, form):
    require(re.fullmatch(r"[\w-]{1,64}", form["name"]), "Invalid name for the format.")
    call.schema = form["schema"]
    if form.get("strict"):
        check_schema(call.schema, "openai")


def _messages(call, body, version):
    require(version in ("2023-06-01", "2026-10-21"), "anthropic-version: header is required")
    known = MESSAGES | (SAMPLING if version == "2023-06-01" else set())
    require(not (unknown := body.keys() - known), f"{unknown}: Extra inputs are not permitted")
    if body.keys() & SAMPLING:
        require(
            not re.match(r"claude-\w+-[5-9]", call.model),
            "`temperature` is deprecated for this model.",
        )
    call.limit = body["max_tokens"]
    if form := body.get("output_config", {}).get("format"):
        require(
            form.keys() == {"type", "schema"},
            "output_config.format: Extra inputs are not permitted",
        )
        call.schema = form["schema"]
        check_schema(call.schema, "anthropic")
    return body.get("system"), body["messages"]


READERS = {"chat": _chat, "responses": _responses, "messages": _messages}


def _take(call, side, content):
    if isinstance(content, str):
        setattr(call, side, getattr(call, side) + content)
        return
    for part in content:
        require(part["type"] in PARTS[call.api], f"Invalid content type: {part['type']}.")
        if "text" in part:
            require(call.api != "messages" or part["text"].strip(), "text blocks must be non-empty")
            _take(call, side, part["text"])
        else:
            call.files.append(b64decode(_file_data(part), validate=True))
        if "cache_control" in part or "prompt_cache_breakpoint" in part:
            require(
                call.api == "messages" or explicit_caching(call.model),
                "Unknown parameter.",
                "unknown_parameter",
            )
            call.marked = call.system + call.user


def _file_data(part):
    if "source" in part:
        is_pdf = part["source"]["media_type"] == "application/pdf"
        require(is_pdf == (part["type"] == "document"), "The media type does not fit the block.")
        return part["source"]["data"]
    part = part.get("file", part)
    require("file_data" not in part or part.get("filename"), "filename is required")
    url = part.get("file_data") or part["image_url"]
    return (url["url"] if isinstance(url, dict) else url).partition(";base64,")[2]


def write_reply(call, ending, number):
    text, usage, refused = call.text, call.usage, ending == "refused"
    sent, received = usage["input"], usage["output"]
    details = {"cached_tokens": usage["cache_read"], "cache_write_tokens": usage["cache_write"]}
    if call.api == "chat":
        message = {
            "role": "assistant",
            "content": None if refused else text,
            "refusal": text if refused else None,
        }
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 0,
            "model": call.model,
            "choices": [
                {
                    "index": 0,
                    "message": message,
                    "finish_reason": "length" if ending == "truncated" else "stop",
                }
            ],
            "usage": {
                "prompt_tokens": sent,
                "completion_tokens": received,
                "total_tokens": sent + received,
                "prompt_tokens_details": details,
            },
        }
    if call.api == "responses":
        part = (
            {"type": "refusal", "refusal": text}
            if refused
            else {"type": "output_text", "text": text, "annotations": []}
        )
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 0,
            "model": call.model,
            "status": "incomplete" if ending == "truncated" else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"}
            if ending == "truncated"
            else None,
            "output": [
                {"type": "reasoning", "id": f"rs_{number}", "summary": []},
                {
                    "type": "message",
                    "id": f"msg_{number}",
                    "role": "assistant",
                    "status": "completed",
                    "content": [part],
                },
            ],
            "usage": {
                "input_tokens": sent,
                "output_tokens": received,
                "total_tokens": sent + received,
                "input_tokens_details": details,
            },
        }
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": [
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "text", "text": text},
        ],
        "stop_reason": {"complete": "end_turn", "truncated": "max_tokens", "refused": "refusal"}[
            ending
        ],
        "usage": {
            "input_tokens": sent - usage["cache_read"] - usage["cache_write"],
            "output_tokens": received,
            "cache_read_input_tokens": usage["cache_read"],
            "cache_creation_input_tokens": usage["cache_write"],
        },
    }
