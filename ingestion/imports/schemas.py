from typing import Literal, Self

from pydantic import Field, model_validator

from evalcore.formatting import format_count
from evalcore.rubric_spec import RubricSpec
from evalcore.schema import InputSchema, Name, ResponseSchema
from evalcore.tabular.layout import TableLayout
from projects.api.uploads import Upload

ImportKind = Literal["all", "labels", "rulings", "judgments", "cases"]


class FileImport(InputSchema):
    kind: ImportKind = Field(description="`all` makes a new run of a file's outputs, with any scores beside them.")
    file: Upload
    run: Name | None = Field(default=None, description="The run's name.")
    dataset: Name | None = Field(default=None, description="The dataset that cases go into or come from.")
    rubric: Upload | None = Field(default=None, description="Default: the run's, or one inferred from the values.")
    rubric_name: Name | None = Field(default=None, description="A stored rubric, instead of a file.")
    sample: Literal["random"] | None = Field(
        default=None, description="Declares the labelled outputs a simple random sample of the run."
    )
    layout: TableLayout = Field(default_factory=TableLayout)
    dry_run: bool = Field(default=False, description="Check and count, but store nothing.")

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if not (self.dataset if self.kind == "cases" else self.run):
            raise ValueError(f"name the {'dataset' if self.kind == 'cases' else 'run'} that the file is for")
        if self.rubric and self.rubric_name:
            raise ValueError("give a rubric file or the name of a stored rubric, but not both")
        return self


class ImportResult(ResponseSchema):
    """Counts of the added rows. `unchanged` counts the rows that were already stored."""

    stored: bool = False
    cases: int = 0
    outputs: int = 0
    labels: int = 0
    rulings: int = 0
    judgments: int = 0
    judge_errors: int = 0
    unchanged: int = 0
    rubric: RubricSpec | None = None
    inferred: bool = False
    notices: list[str] = []
    url: str | None = None

    @property
    def summary(self) -> str:
        counts = {name: getattr(self, name) for name in ("cases", "outputs", "labels", "rulings", "judgments")}
        added = ", ".join(format_count(n, name[:-1]) for name, n in counts.items() if n)
        errors = f" Judge errors among them: {self.judge_errors:,}." if self.judge_errors else ""
        unchanged = f" Already stored: {self.unchanged:,}." if self.unchanged else ""
        verb = "Stored" if self.stored else "Ready to store"
        return (f"{verb} {added}." if added else "Nothing new.") + errors + unchanged
