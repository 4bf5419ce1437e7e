"""Compare two sets of hard results by cell. A cell is one system on one case."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, product
from operator import truediv
from typing import Any, Literal, Self, TypedDict, get_args

from evalcore.schema import ResponseSchema
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.proportion import compute_sign_test_p_value, estimate_pass_rate_difference

ChangeKind = Literal["regressed", "fixed", "added", "changed", "removed"]
CHANGE_KINDS: tuple[ChangeKind, ...] = get_args(ChangeKind)
SIGNIFICANCE_LEVEL = 0.05
MAX_RENAME_CANDIDATES = 400

type PassCounts = tuple[int, int]  # (passed outputs, checked outputs)
type CasesByOutcome = dict[str, dict[bool | None, list[Any]]]  # each output's case, by system and outcome
_COUNTS_BY_OUTCOME = {True: (1, 1), False: (0, 1), None: (0, 0)}


@dataclass
class ResultMatrix:
    """One side of a comparison. `digests` maps each case to a hash of its content, if known."""

    systems: dict[str, dict[Any, PassCounts]] = field(default_factory=dict)
    digests: Mapping[Any, Hashable] = field(default_factory=dict)
    # The systems are configured variants, so an absent system was removed and its outputs are not missing.
    has_declared_systems: bool = False

    @classmethod
    def from_outputs(
        cls,
        outputs: Iterable[tuple[str, Any, bool | None]],
        missing: Iterable[Any] = (),
        digests: Mapping[str, Hashable] | None = None,
        has_declared_systems: bool = False,
    ) -> Self:
        """`outputs` holds (system, case id, passed). Each case in `missing` fails for every system."""
        groups: CasesByOutcome = defaultdict(lambda: defaultdict(list))
        for system, case, passed in outputs:
            groups[system][passed].append(case)
        return cls(cls.from_groups(groups, missing).systems, digests or {}, has_declared_systems)

    @classmethod
    def from_groups(cls, groups: CasesByOutcome, missing: Iterable[Any]) -> Self:
        systems = {system: _count_passes(cases) for system, cases in groups.items()}
        if failures := dict.fromkeys(missing, (0, 1)):
            systems = {system: cells | failures for system, cells in (systems or {"": {}}).items()}
        return cls(systems)

    @cached_property
    def cases(self) -> set[Any]:
        return set().union(*self.systems.values())

    @cached_property
    def system_counts(self) -> Counter[Any]:
        """The number of systems with an output for each case."""
        return Counter(chain.from_iterable(self.systems.values()))


def _count_passes(cases: Mapping[bool | None, list[Any]]) -> dict[Any, PassCounts]:
    pass_counts: dict[Any, PassCounts] = {}
    for passed, case_ids in cases.items():
        pass_counts |= dict.fromkeys(case_ids, _COUNTS_BY_OUTCOME[passed])
    if len(pass_counts) == sum(map(len, cases.values())):  # no case has a second output
        return pass_counts
    passes, failures = Counter(cases.get(True, ())), Counter(cases.get(False, ()))
    return {case: (passes[case], passes[case] + failures[case]) for case in pass_counts}


def _compute_deltas(old: dict[Any, PassCounts], new: dict[Any, PassCounts]) -> dict[Any, float]:
    """Return the change in pass rate of each case that is checked in both `old` and `new`."""
    pairs = zip(new, new.values(), map(old.get, new), strict=True)
    return {case: b[0] / b[1] - a[0] / a[1] for case, b, a in pairs if a and a[1] and b[1]}


class ChangedCell(TypedDict):
    case_id: str
    system: str


class PairedPassRateChange(ResponseSchema):
    """The change in pass rate on the cases that both sides checked, each case counting once."""

    difference: IntervalEstimate
    better: int
    worse: int
    p_value: float

    @property
    def could_be_chance(self) -> bool:
        return self.p_value >= SIGNIFICANCE_LEVEL


class ResultChanges(ResponseSchema):
    """The changed cells by kind. An edited case is in `changed`, and can also be in `regressed` or `fixed`."""

    compared: int
    renamed: dict[str, str] = {}  # maps a system to the baseline system that it was compared with
    paired: PairedPassRateChange
    regressed: list[ChangedCell]
    fixed: list[ChangedCell]
    added: list[ChangedCell]
    changed: list[ChangedCell]
    removed: list[ChangedCell]

    @property
    def counts(self) -> dict[ChangeKind, int]:
        return {kind: len(getattr(self, kind)) for kind in CHANGE_KINDS}


def summarize_deltas(changes: Mapping[float, int]) -> PairedPassRateChange:
    better = sum(count for change, count in changes.items() if change > 1e-9)
    worse = sum(count for change, count in changes.items() if change < -1e-9)
    difference, p_value = estimate_pass_rate_difference(changes), compute_sign_test_p_value(better, worse)
    return PairedPassRateChange.model_construct(difference=difference, better=better, worse=worse, p_value=p_value)


def _fail_lost_outputs(
    old: dict[Any, PassCounts], new: dict[Any, PassCounts], before: ResultMatrix, after: ResultMatrix
) -> dict[Any, PassCounts]:
    """Return `new` with a failure for each case that `after` still has but this system has no output for.

    If the systems partition the cases, a case that only moved to another system is exempt.
    """
    if len(before.systems) == len(after.systems) == 1 or (not new and after.has_declared_systems):
        return new
    if not (lost := old.keys() - new.keys()):
        return new
    lost &= after.cases
    if len(old) < len(before.cases):
        lost = {case for case in lost if after.system_counts[case] < before.system_counts[case]}
    return new | dict.fromkeys(lost, (0, 1))


def _match_renamed_systems(before: ResultMatrix, after: ResultMatrix) -> dict[str, str]:
    """Map each system that only `after` has to one that only `before` has, the most similar results first."""
    old_names = [name for name in before.systems if name not in after.systems]
    new_names = [name for name in after.systems if name not in before.systems]
    if len(old_names) * len(new_names) > MAX_RENAME_CANDIDATES:
        return {}

    def count_equal_cells(pair: tuple[str, str]) -> int:
        return len(after.systems[pair[0]].items() & before.systems[pair[1]].items())

    candidates = list(product(new_names, old_names))
    if len(candidates) > 1:
        candidates.sort(key=count_equal_cells, reverse=True)
    renamed: dict[str, str] = {}
    for new_name, old_name in candidates:
        if new_name not in renamed and old_name not in renamed.values():
            renamed[new_name] = old_name
    return renamed


def _compute_mean_deltas(deltas_by_system: list[dict[Any, float]]) -> Iterable[float]:
    """Return each case's change in pass rate, averaged over the systems that were compared on it."""
    if len(deltas_by_system) == 1:
        return deltas_by_system[0].values()
    counts = Counter(chain.from_iterable(deltas_by_system))
    sums = dict.fromkeys(counts, 0.0)
    for deltas in deltas_by_system:
        for case, delta in deltas.items():
            sums[case] += delta
    return map(truediv, sums.values(), counts.values(), strict=False)


def compare_results(
    before: ResultMatrix,
    after: ResultMatrix,
    systems: tuple[str, str] | None = None,
    get_case_keys: Callable[[Iterable[Any]], list[str]] = list,
) -> ResultChanges:
    """Match cells by id. `systems` selects one system per side; otherwise renamed systems are detected.

    `get_case_keys` maps the listed cases to their user-facing ids, in any order.
    """
    old_systems, new_systems, renamed = before.systems, after.systems, {}
    if not systems and len(old_systems) == len(new_systems) == 1:
        systems = next(iter(old_systems)), next(iter(new_systems))
    if systems:
        old_name, new_name = systems
        old_systems = {new_name: old_systems.get(old_name, {})}
        new_systems, renamed = {new_name: new_systems.get(new_name, {})}, {new_name: old_name}
    elif renamed := _match_renamed_systems(before, after):
        new_names = {old_name: new_name for new_name, old_name in renamed.items()}
        old_systems = {new_names.get(system, system): counts for system, counts in old_systems.items()}
    edited = [case for case, digest in after.digests.items() if before.digests.get(case, digest) != digest]
    cells: dict[str, list[ChangedCell]] = {kind: [] for kind in CHANGE_KINDS}
    deltas_by_system: list[dict[Any, float]] = []
    for system in new_systems | old_systems:
        old = old_systems.get(system, {})
        new = _fail_lost_outputs(old, new_systems.get(system, {}), before, after)
        deltas_by_system.append(deltas := _compute_deltas(old, new))
        for kind, cases in (
            ("regressed", [case for case, delta in deltas.items() if delta < 0]),
            ("fixed", [case for case, delta in deltas.items() if delta > 0]),
            ("added", new.keys() - old.keys() if len(new) > len(deltas) else ()),
            ("changed", [case for case in edited if case in old and case in new]),
            ("removed", old.keys() - new.keys() if len(old) > len(deltas) else ()),
        ):
            cells[kind] += [{"case_id": case, "system": system} for case in sorted(get_case_keys(cases))]
    paired = summarize_deltas(Counter(_compute_mean_deltas(deltas_by_system)))
    compared = sum(map(len, deltas_by_system))
    return ResultChanges.model_construct(None, compared=compared, renamed=renamed, paired=paired, **cells)
