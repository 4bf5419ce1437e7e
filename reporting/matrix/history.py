"""A dataset's runs in order, and the trend of each system's hard pass rate."""

from datetime import datetime

from cases.holdout import count_holdout_uses
from cases.models import Dataset, Run
from cases.scorecards.scorecard import PassRateGroup, ScorecardTotals
from evalcore.schema import ResponseSchema

MAX_RUNS = 40
MAX_LINES = 6


class HistoryEntry(ResponseSchema):
    run_id: int
    name: str
    created_at: datetime
    dataset_version: int | None
    model: str | None
    split: str
    simulated: bool
    systems: list[PassRateGroup]
    variant_names: dict[str, str] = {}  # by system id, which a rename does not change

    def get_display_name(self, system: str) -> str:
        """Return the name of the variant `system` in this run, or `system` if no unique name exists."""
        name = self.variant_names.get(system, system)
        return name if list(self.variant_names.values()).count(name) == 1 else system

    @property
    def named_systems(self) -> list[tuple[str, PassRateGroup]]:
        return [(self.get_display_name(group.name), group) for group in self.systems]


class DatasetHistory(ResponseSchema):
    """The latest runs on one dataset, oldest first."""

    dataset: str
    holdout_uses: int
    runs: list[HistoryEntry]


def get_history(dataset: Dataset) -> DatasetHistory:
    runs = (
        Run.objects.filter(dataset_version__dataset=dataset)
        .select_related("dataset_version", "generation__job")
        .prefetch_related("generation__variants__prompt")
    )
    return DatasetHistory(
        dataset=dataset.name,
        holdout_uses=count_holdout_uses(dataset),
        runs=[_build_history_entry(run) for run in reversed(runs.order_by("-id")[:MAX_RUNS])],
    )


def _build_history_entry(run: Run) -> HistoryEntry:
    totals = ScorecardTotals.model_validate(run.totals)
    overall = PassRateGroup(name="", passed=totals.passed, total=totals.total, pass_rate=totals.pass_rate)
    generation = getattr(run, "generation", None)
    return HistoryEntry(
        run_id=run.id,
        name=run.name,
        created_at=run.created_at,
        dataset_version=run.dataset_version.number,
        model=str(generation.job.model) if generation else None,
        split=generation.split if generation else "all",
        simulated=run.simulated,
        systems=totals.systems or [overall],
        variant_names={variant.key: variant.prompt.name for variant in generation.variants.all()} if generation else {},
    )


def build_trend_lines(history: DatasetHistory) -> dict[str, list[tuple[HistoryEntry, PassRateGroup]]]:
    """Return a line for each of the latest systems. Systems that never share a run form one line."""
    compared_systems = {group.name for entry in history.runs if len(entry.systems) > 1 for group in entry.systems}
    lines: dict[str, list[tuple[HistoryEntry, PassRateGroup]]] = {}
    titles: dict[str, str] = {}
    for entry in reversed(history.runs):
        for title, group in entry.named_systems:
            if group.pass_rate.value is None:
                continue
            if group.name not in titles:
                # The latest name titles the line, unless that would merge it with another system's.
                is_taken = title in compared_systems or title in titles.values()
                titles[group.name] = group.name if is_taken else title
            # Holdout runs use different cases, so they form a separate line.
            name = ((titles[group.name] or "Unnamed") if group.name in compared_systems else "All outputs") + (
                " on the holdout" * (entry.split == "holdout")
            )
            lines.setdefault(name, []).insert(0, (entry, group))
    return dict(list(lines.items())[:MAX_LINES])
