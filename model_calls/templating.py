"""Prompt specifications: one template or a chain of them. Templates substitute fields and execute no code."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from evalcore.errors import InputError, Problem
from evalcore.schema import InputSchema, compute_digest
from evalcore.tabular.decoding import decode_text
from evalcore.tabular.documents import read_spec
from evalcore.tabular.source import InputSource

OutputForm = Literal["auto", "text", "message"]

STRATEGIES = ("v0", "v1", "v2")
MAX_STEPS = 10
_PLACEHOLDER = re.compile(r"\\(\{\{)|\{\{([^{}]*)\}\}")
_SINGLE_BRACE_NAME = re.compile(r"\{ ?([\w.-]{1,100}) ?\}")


class PromptStep(InputSchema):
    name: Annotated[str, StringConstraints(pattern=r"^[\w-]{1,40}$")] = "write"
    system: str = Field("", max_length=200_000)
    template: str = Field(min_length=1, max_length=200_000)

    @cached_property
    def placeholders(self) -> list[str]:
        matches = _PLACEHOLDER.finditer(f"{self.system}\n{self.template}")
        return list(dict.fromkeys(match[2].strip() for match in matches if not match[1]))

    @cached_property
    def single_brace_names(self) -> list[str]:
        """Names in `{name}`, `${name}` or `{{name}`, which stay text but may have been meant as placeholders."""
        return _SINGLE_BRACE_NAME.findall(_PLACEHOLDER.sub(" ", f"{self.system}\n{self.template}"))


class PromptSpec(InputSchema):
    """`output: auto` asks for a title and a body where the case limits the title, and for text elsewhere."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    steps: list[PromptStep] = Field(min_length=1, max_length=MAX_STEPS)
    output: OutputForm = "auto"

    @model_validator(mode="after")
    def _validate_step_references(self) -> Self:
        earlier_names: list[str] = []
        for step in self.steps:
            if step.name in earlier_names:
                raise ValueError(f"two steps are named {step.name}")
            for name in step.placeholders:
                if name.startswith("steps.") and name.removeprefix("steps.") not in earlier_names:
                    raise ValueError(f"step {step.name} uses {{{{{name}}}}}, but no earlier step has that name")
            earlier_names.append(step.name)
        return self

    @classmethod
    def from_template(cls, name: str, template: str, file: str | None = None) -> Self:
        return cls.parse({"name": name, "steps": [{"template": template}]}, file)

    @cached_property
    def digest(self) -> str:
        # Defaults are excluded, so that adding an optional key does not change existing digests.
        return compute_digest(self.model_dump(mode="json", exclude={"name"}, exclude_defaults=True))

    def iter_case_fields(self) -> Iterator[tuple[PromptStep, str]]:
        """Yield each placeholder that a case must supply, with its step."""
        for step in self.steps:
            yield from ((step, name) for name in step.placeholders if not name.startswith("steps."))


def render_template(template: str, get_value: Callable[[str], str]) -> str:
    r"""Substitute in one pass, so braces in a value stay literal. `\{{` gives two literal braces."""
    return _PLACEHOLDER.sub(lambda match: match[1] or get_value(match[2].strip()), template)


def read_prompt(source: InputSource) -> PromptSpec:
    """Parse a YAML or JSON `source` as a chain, and any other file as one template."""
    path = Path(source.name)
    if not isinstance(source.data, bytes) or path.suffix.lower() in (".yaml", ".yml", ".json"):
        return read_spec(source, PromptSpec)
    template = decode_text(source.data, source.name).strip()
    return PromptSpec.from_template(path.stem[:100], template, source.name)


def load_bundled_strategy(name: str) -> PromptSpec:
    file = resources.files("prompts") / "library" / "strategies" / f"{name}.yaml"
    return read_prompt(InputSource(file.name, file.read_bytes()))


def find_strategy(name_or_path: str) -> PromptSpec:
    if name_or_path in STRATEGIES:
        return load_bundled_strategy(name_or_path)
    if not Path(name_or_path).is_file():
        raise InputError(Problem(f"is neither a file nor one of {', '.join(STRATEGIES)}", name_or_path))
    return read_prompt(InputSource.from_path(name_or_path))
