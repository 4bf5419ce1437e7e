"""Pydantic base classes for files, requests and responses."""

import hashlib
import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from evalcore.errors import InputError, Problem

MAX_NAME_CHARS = 200

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARS)]
Id = Annotated[int, Field(ge=1, lt=2**63)]


class ResponseSchema(BaseModel):
    # With `defer_build`, a command builds validators only for the schemas that it uses.
    model_config = ConfigDict(from_attributes=True, defer_build=True)


class InputSchema(BaseModel):
    """User input. An unknown key is an error, since it is usually a typo."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, data: Any, file: str | None = None, line: int | None = None) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise InputError(convert_validation_error(error, file, line)) from None


def convert_validation_error(error: ValidationError, file: str | None = None, line: int | None = None) -> list[Problem]:
    message_overrides = {"extra_forbidden": "unknown key", "missing": "is required"}
    return [
        Problem(
            message_overrides.get(detail["type"], detail["msg"].removeprefix("Value error, ")),
            file,
            line,
            ".".join(map(str, detail["loc"])) or None,
        )
        for detail in error.errors(include_url=False, include_input=False)
    ]


_encode_canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def compute_digest(content: Any) -> str:
    """Return the SHA-256 of `content` as canonical JSON, which does not depend on key order."""
    return hashlib.sha256(_encode_canonical_json(content).encode()).hexdigest()


def build_from_instance[T: BaseModel](schema: type[T], instance: object, /, **overrides: Any) -> T:
    """Build `schema` from `overrides`, reading every other field from the attributes of `instance`."""
    return schema(**{name: getattr(instance, name) for name in schema.model_fields.keys() - overrides}, **overrides)
