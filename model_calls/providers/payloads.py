"""Request bodies for each provider. Pages use the same functions, so they show exactly what was sent."""

import json
from typing import Any

from model_calls.providers.registry import ModelName
from model_calls.providers.types import ModelRequest


def _build_anthropic_body(model_id: str, request: ModelRequest) -> dict[str, Any]:
    body: dict[str, Any] = {"model": model_id, "max_tokens": request.max_tokens}
    enforces_schema = request.response_format == "json_schema"
    if system_prompt := request.system if enforces_schema else _append_schema_instruction(request):
        # The top-level form of cache_control would mark the last block, which differs in every call.
        body["system"] = [{"type": "text", "text": system_prompt, "cache_control": {"type": "ephemeral"}}]
    body["messages"] = [{"role": "user", "content": request.user}]
    config: dict[str, Any] = {"effort": request.effort} if request.effort else {}
    if request.schema and enforces_schema:
        config["format"] = {"type": "json_schema", "schema": request.schema}
    return body | {"output_config": config} if config else body


def _build_openai_body(model_id: str, request: ModelRequest) -> dict[str, Any]:
    enforces_schema = request.response_format == "json_schema"
    system_prompt = request.system if enforces_schema else _append_schema_instruction(request)
    system = [{"role": "system", "content": system_prompt}] if system_prompt else []
    body: dict[str, Any] = {
        "model": model_id,
        request.token_limit_key: request.max_tokens,
        "messages": [*system, {"role": "user", "content": request.user}],
    }
    if request.effort:
        body["reasoning_effort"] = request.effort
    if request.schema and enforces_schema:
        json_schema = {"name": "reply", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    elif request.schema and request.response_format == "json_object":
        body["response_format"] = {"type": "json_object"}
    return body


def _append_schema_instruction(request: ModelRequest) -> str:
    """Return the system prompt followed by `request.schema`, for a model that cannot enforce it."""
    instruction = request.schema and f"Reply with JSON alone, in this schema:\n{json.dumps(request.schema)}"
    return "\n\n".join(part for part in (request.system, instruction) if part)


def build_command_body(request: ModelRequest) -> dict[str, Any]:
    """Return the standard input of `exec`. Few commands enforce a schema, so it goes in the system prompt."""
    return {"system": _append_schema_instruction(request), "prompt": request.user}


def build_request_body(model: ModelName, request: ModelRequest) -> dict[str, Any]:
    if not model.is_metered:
        return build_command_body(request)
    return (_build_anthropic_body if model.provider == "anthropic" else _build_openai_body)(model.id, request)
