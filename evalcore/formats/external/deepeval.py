"""DeepEval's test runs: an output for each single-turn test case, and a judgment for each of its metrics."""

from collections import Counter

from evalcore.errors import InputError, Problem
from evalcore.formats.external import TablesByPart
from evalcore.formats.external.records import ExternalRecord, ExternalVerdict, build_derived_table, build_verdict_table
from evalcore.tabular.table import Table


class _DeepEvalMetric(ExternalRecord):
    name: str
    success: bool | None = None
    reason: str | None = None
    error: str | None = None
    evaluationModel: str | None = None

    def build_verdict(self, output_id: str) -> ExternalVerdict:
        """DeepEval records a metric that raised an error as a failure. Here it is a judge error."""
        error = self.error or ("the metric has no result" if self.success is None else "")
        judge = self.evaluationModel or "deepeval"
        return ExternalVerdict(output_id, self.name, self.name, judge, bool(self.success), self.reason or "", error)


class _DeepEvalTestCase(ExternalRecord):
    name: str
    input: str | None = None
    actualOutput: str | None = None
    expectedOutput: str | None = None
    metricsData: list[_DeepEvalMetric] | None = None


class _DeepEvalTestRun(ExternalRecord):
    testCases: list[_DeepEvalTestCase] = []
    conversationalTestCases: list[object] = []


def extract_parts(table: Table) -> TablesByPart:
    document = next(table.iter_records())[1]
    run = _DeepEvalTestRun.parse(document.get("testRunData", document), table.name)
    if not run.testCases:
        message = "is a DeepEval test run without single-turn test cases, and conversations are not read"
        raise InputError(Problem(message, table.name))
    outputs, verdicts = [], []
    name_counts: Counter[str] = Counter()
    for case in run.testCases:
        name_counts[case.name] += 1
        output_id = case.name if name_counts[case.name] == 1 else f"{case.name}-{name_counts[case.name]}"
        outputs.append(
            {"id": output_id, "input": case.input, "output": case.actualOutput, "reference": case.expectedOutput}
        )
        verdicts += [metric.build_verdict(output_id) for metric in case.metricsData or []]
    parts = {"outputs": build_derived_table(table, outputs)}
    if conversation_count := len(run.conversationalTestCases):
        parts["outputs"].notices.append(f"Conversational test cases left out: {conversation_count:,}.")
    return parts | ({"judgments": build_verdict_table(table, verdicts)} if verdicts else {})
