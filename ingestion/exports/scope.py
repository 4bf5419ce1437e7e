"""The items that an export covers, and the exported names of criteria, judges and raters."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Exists, OuterRef, Q

from cases.models import Run
from evalcore.formats.score_sheets.levels import NOT_APPLICABLE_WORDS
from evalcore.rubric_spec import CriterionSpec, RubricSpec
from evalweb.bulk import iter_chunks
from evalweb.queries import iter_raw_rows
from judging.models import JudgeVersion, Judgment
from labeling.models import Label, Rater, Ruling
from rubrics.models import Criterion

type ExportRow = Sequence[Any]
type ScoreRecord = Label | Ruling | Judgment
CHUNK_SIZE = 2000


class LevelNames(dict[float | None, str]):
    """Maps a stored score to its exported level name. None means not applicable."""

    def __init__(self, spec: CriterionSpec) -> None:
        words = ["N/A", *sorted(NOT_APPLICABLE_WORDS)]
        super().__init__({None: next(word for word in words if spec.get_level_score(word) is None)})
        self.spec = spec

    def __missing__(self, score: float) -> str:
        return self.setdefault(score, self.spec.get_level_name(score))


@dataclass
class ExportScope:
    """The items of `run` that match `visible`, with the exported names of their criteria and judges."""

    run: Run
    visible: Q

    @cached_property
    def items(self) -> dict[int, str]:
        return dict(self.run.items.filter(self.visible).order_by("pk").values_list("pk", "key"))

    @cached_property
    def criteria(self) -> dict[int, LevelNames]:
        """Level names by criterion id. Older wordings of a criterion get a version suffix."""
        used = Q()
        for model in (Label, Ruling):
            used |= Q(Exists(model.objects.filter(criterion=OuterRef("pk"), item__run=self.run)))
        for version in self.versions:
            used |= Q(pk__in=version.rubric_version.members.values("pk"))
        criteria = list(Criterion.objects.filter(used, project=self.run.project).order_by("pk"))
        total, seen = Counter(c.key.casefold() for c in criteria), Counter[str]()
        names = {}
        for criterion in criteria:
            seen[key := criterion.key.casefold()] += 1
            name = criterion.key if seen[key] == total[key] else f"{criterion.key[:190]} v{seen[key]}"
            names[criterion.pk] = LevelNames(CriterionSpec.parse(criterion.content | {"id": name}))
        return names

    @cached_property
    def versions(self) -> list[JudgeVersion]:
        judged = Judgment.objects.filter(version=OuterRef("pk"), item__run=self.run)
        versions = JudgeVersion.objects.filter(Exists(judged), judge__project=self.run.project)
        return list(versions.select_related("judge", "rubric_version").order_by("pk"))

    @cached_property
    def judges(self) -> dict[int, tuple[str, bool]]:
        counts = Counter(version.judge_id for version in self.versions)
        return {v.pk: (v.judge.name if counts[v.judge_id] == 1 else str(v), v.simulated) for v in self.versions}

    @cached_property
    def raters(self) -> dict[int, tuple[str, bool]]:
        raters = Rater.objects.filter(project=self.run.project).values_list("pk", "name", "simulated")
        return {pk: (name, simulated) for pk, name, simulated in raters}

    def build_rubric(self) -> RubricSpec:
        criteria = [names.spec.model_dump(mode="json") for names in self.criteria.values()]
        return RubricSpec.parse({"name": self.run.name, "criteria": criteria})

    def load_rows(self, model: type[ScoreRecord], item_ids: list[int], *fields: str) -> list[tuple[Any, ...]]:
        """Return `(item, criterion, *fields)` for the sorted `item_ids`, oldest first for each item.

        Each chunk is a separate query, so no cursor stays open. It filters only by item range: with another
        condition, SQLite may scan a whole criterion for every chunk.
        """
        in_range = model.objects.filter(item__gte=item_ids[0], item__lte=item_ids[-1]).order_by("item", "pk")
        selected_ids, criteria = set(item_ids), self.criteria
        rows = in_range.values_list("item", "criterion", *fields)
        loaded = iter_raw_rows(rows) if model is Judgment else rows  # labels have times and flags to convert
        return [row for row in loaded if row[0] in selected_ids and row[1] in criteria]

    def iter_item_chunks(self) -> Iterator[list[int]]:
        return iter_chunks(self.items, CHUNK_SIZE)
