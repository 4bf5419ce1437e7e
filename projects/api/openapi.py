"""Generate the OpenAPI schema from the endpoints' annotations, on first use."""

import inspect
from functools import cache
from typing import Any, get_args

from drf_spectacular.generators import EndpointEnumerator, SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from evalweb.error_views import ErrorResponse
from projects.access import ROLE_PERMISSIONS
from projects.api import idempotency
from projects.api.endpoints import Endpoint
from projects.api.uploads import UPLOAD_SCHEMA_KEY

DESCRIPTION = """\
Everything that a page can do. Send a token as `Authorization: Bearer TOKEN`; make one on the project's
settings page, or with `evalsite token create`.

- **Lists** are paginated: follow `next` until it is null.
- **Files** go as parts of a multipart request, or inline as JSON.
- **Long-running operations** return 202 and a `status_url` to poll.
- **A request can be retried safely** with the same `Idempotency-Key`.
- **Every error** has the same schema, which names the file, line and field of each problem.
"""
SCHEMA_MODES: dict[str, JsonSchemaMode] = {"body": "validation", "query": "validation", "return": "serialization"}
BINARY_SCHEMA = {"type": "string", "format": "binary"}


def _get_union_members(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) or (annotation,)


def _find_models(annotation: Any) -> list[type[BaseModel]]:
    return [
        option
        for option in _get_union_members(annotation)
        if isinstance(option, type) and issubclass(option, BaseModel)
    ]


class ComponentRegistry:
    """The JSON schemas of all models, generated together so that pydantic disambiguates equal names."""

    def __init__(self, endpoints: list[Endpoint]) -> None:
        used: list[tuple[type[BaseModel], JsonSchemaMode]] = [(ErrorResponse, "serialization")]
        for endpoint in endpoints:
            used += [
                (model, mode)
                for part, mode in SCHEMA_MODES.items()
                for model in _find_models(endpoint.type_hints.get(part))
            ]
        self._references, document = models_json_schema(used, ref_template="#/components/schemas/{model}")
        self.components: dict[str, Any] = document["$defs"]

    def get_reference(self, model: type[BaseModel], mode: JsonSchemaMode) -> dict[str, Any]:
        return dict(self._references[model, mode])

    def get_fields(self, model: type[BaseModel]) -> tuple[dict[str, Any], list[str]]:
        """Return the properties of the input `model` and the names of the required ones."""
        component = self.components[self.get_reference(model, "validation")["$ref"].rpartition("/")[2]]
        return component.get("properties", {}), component.get("required", [])


@cache
def _build_component_registry() -> ComponentRegistry:
    routes = EndpointEnumerator().get_api_endpoints()
    return ComponentRegistry([view.cls.endpoints[method.lower()] for *_, method, view in routes])


def _remove_null_type(schema: dict[str, Any]) -> dict[str, Any]:
    """Query strings and forms omit a value instead of sending null."""
    options = [option for option in schema.get("anyOf", []) if option != {"type": "null"}]
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    return rest | (options[0] if len(options) == 1 else {"anyOf": options} if options else {})


def _is_upload(schema: dict[str, Any]) -> bool:
    return UPLOAD_SCHEMA_KEY in schema or any(map(_is_upload, schema.get("anyOf", [])))


class EndpointSchema(AutoSchema):
    @property
    def endpoint(self) -> Endpoint:
        return self.view.endpoints[self.method.lower()]

    def get_operation_id(self) -> str:
        return self.endpoint.handler.__name__

    def get_summary(self) -> str:
        return self.get_operation_id().replace("_", " ").capitalize()

    def get_description(self) -> str:
        roles = [role for role, granted in ROLE_PERMISSIONS.items() if self.endpoint.permission in granted]
        text = inspect.getdoc(self.endpoint.handler) or ""
        return f"{text}\n\nRoles: {', '.join(roles)}.".strip() if roles else text

    def get_tags(self) -> list[str]:
        section = self.path.removeprefix("/api/v1/").removeprefix("projects/{project}/").partition("/")[0]
        return [section or "projects"]

    def get_auth(self) -> list[dict[str, Any]]:
        return [{"token": []}]

    def get_override_parameters(self) -> list[Any]:
        parameters = []
        if query := self.endpoint.type_hints.get("query"):
            fields, required = _build_component_registry().get_fields(query)
            parameters += [
                OpenApiParameter(
                    name, _remove_null_type(field), required=name in required, description=field.get("description", "")
                )
                for name, field in fields.items()
            ]
        if self.method != "GET":
            key = {"type": "string", "minLength": 1, "maxLength": idempotency.MAX_KEY_CHARS}
            description = "For 24 hours, a retry with this key receives the first response."
            parameters.append(OpenApiParameter(idempotency.KEY_HEADER, key, "header", description=description))
        return parameters

    def get_request_serializer(self) -> Any:
        if not (body := self.endpoint.type_hints.get("body")):
            return None
        content = {"application/json": _build_component_registry().get_reference(body, "validation")}
        fields, required = _build_component_registry().get_fields(body)
        if any(map(_is_upload, fields.values())):
            parts = {
                name: BINARY_SCHEMA if _is_upload(field) else _remove_null_type(field) for name, field in fields.items()
            }
            parts = {name: part for name, part in parts.items() if part.get("type") not in ("array", "object")}
            options = {"type": "string", "description": "Any of the other fields, as one JSON object."}
            required_parts = [name for name in required if name in parts]
            form = {"type": "object", "properties": parts | {"options": options}, "required": required_parts}
            content["multipart/form-data"] = form
        return content

    def get_response_serializers(self) -> Any:
        result = self.endpoint.type_hints.get("return")
        error = _build_component_registry().get_reference(ErrorResponse, "serialization")
        responses: dict[Any, Any] = {
            "4XX": OpenApiResponse(error, "The request was rejected, and nothing was changed."),
            "5XX": OpenApiResponse(error, "The server, its database or a provider is unavailable."),
        }
        if models := _find_models(result):
            description = "Started." if self.endpoint.status == 202 else "Done."
            responses[self.endpoint.status] = OpenApiResponse(
                _build_component_registry().get_reference(models[0], "serialization"), description
            )
        elif result is not type(None):
            responses[self.endpoint.status, "*/*"] = OpenApiResponse(BINARY_SCHEMA, "A file.")
        if type(None) in _get_union_members(result):
            responses[204] = OpenApiResponse(None, "Done, with no content.")
        return responses


@cache
def build_openapi_schema() -> dict[str, Any]:
    schema = SchemaGenerator().get_schema(public=True)
    schema["info"]["description"] = DESCRIPTION
    schema["components"] = {
        "schemas": _build_component_registry().components,
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return schema
