"""The bundled rubrics."""

from functools import cache
from pathlib import Path

lazy from ruamel.yaml import YAML

from evalcore.rubric_spec import RubricSpec


@cache
def load_starter_rubrics() -> dict[str, RubricSpec]:
    files = sorted(Path(__file__).parent.glob("*.yaml"))
    specs = (RubricSpec.parse(YAML(typ="safe").load(file), file.name) for file in files)
    return {spec.name: spec for spec in specs}
