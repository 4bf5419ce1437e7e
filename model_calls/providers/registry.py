"""Model names and provider configuration. URLs and API keys come only from the environment."""

import os
import re
from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator

from evalcore.errors import InputError, Problem

_MODEL_NAME = re.compile(r"(demo|exec)|(anthropic|openai):([!-~]{1,180})")

Effort = Literal["", "none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS = get_args(Effort)[1:]

SETUP_HINTS = {
    "anthropic": "set ANTHROPIC_API_KEY",
    "openai": "set OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs no key",
    "exec": "give --exec-cmd on the local command line",
}


class ModelName(NamedTuple):
    provider: str
    id: str = ""

    @classmethod
    def parse(cls, name: str) -> Self:
        match = _MODEL_NAME.fullmatch(name)
        if not match:
            raise InputError(f"{name!r} is not a model. Write anthropic:ID, openai:ID, demo or exec.")
        return cls(match[1] or match[2], match[3] or "")

    def __str__(self) -> str:
        return f"{self.provider}:{self.id}" if self.id else self.provider

    @property
    def is_metered(self) -> bool:
        return self.provider not in ("demo", "exec")

    @property
    def is_external(self) -> bool:
        """Whether requests leave the operator's control. A loopback URL may be a proxy, so it is not trusted."""
        if self.provider == "openai":
            is_declared_local = os.environ.get("EVALSITE_OPENAI_IS_LOCAL") == "1"
            return not (is_declared_local and os.environ.get("OPENAI_BASE_URL"))
        return self.is_metered


def _normalize_model_name(name: str) -> str:
    try:
        return str(ModelName.parse(name.strip()))
    except InputError as error:
        raise ValueError(str(error)) from None


ModelString = Annotated[str, AfterValidator(_normalize_model_name)]


def check_effort(models: Collection[str], effort: str) -> None:
    """Raise ValueError, for a pydantic validator, if one of `models` does not support `effort`."""
    if effort in ("none", "minimal") and any(model.startswith("anthropic:") for model in models):
        raise ValueError(f"Anthropic's models do not support effort {effort}; the minimum is low")


def check_runnable(models: Collection[str | None], is_local: bool) -> None:
    if "exec" in models and not is_local:
        message = "exec runs only from the local command line, with --exec-cmd and no EVALSITE_URL"
        raise InputError(Problem(message, field="model"))


def check_exec_cmd(models: Collection[str | None], exec_cmd: str | None) -> None:
    if ("exec" in models) != bool(exec_cmd):
        raise InputError("The model exec and --exec-cmd require each other. A command named in a file is never run.")


def get_configured_providers() -> list[str]:
    """Return the providers that this process can call. `exec` is excluded: it is specific to one command."""
    settings = {
        "demo": True,
        "anthropic": os.environ.get("ANTHROPIC_API_KEY"),
        "openai": os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL"),
    }
    return [provider for provider, is_configured in settings.items() if is_configured]
