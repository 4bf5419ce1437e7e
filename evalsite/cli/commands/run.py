import sys
from pathlib import Path
from typing import Any

import click

from cases.regressions.comparison import ResultMatrix, compare_results
from evalcore.errors import InputError
from evalcore.tabular.source import InputSource
from evalcore.tabular.writers import write_jsonl
from evalsite.cli.generation_options import add_generation_options, run_generation
from evalsite.cli.options import INPUT_FILE, OUTPUT_FILE, json_option, write_file
from prompts.generation.run_file import JUDGMENT_COLUMNS, RunFile, read_run_file
from prompts.generation.suite_config import SuiteConfig, read_suite
from prompts.generation.suite_verdict import evaluate_suite_run

# eval-lab names only the provider.
DEFAULT_MODELS = {"anthropic": "anthropic:claude-haiku-5-5", "openai": "openai:gpt-4o-mini"}
# Its configurations name no judge, and the default model must not grade its own outputs.
DEFAULT_JUDGE_MODELS = {"anthropic": "anthropic:claude-sonnet-5-6", "openai": "openai:gpt-4o"}


@click.command()
@click.option("--config", type=INPUT_FILE, required=True, help="The variants and cases, in JSON or YAML.")
@click.option("--model", metavar="M", help="anthropic:ID, openai:ID, demo or exec.  [default: the config's, or demo]")
@click.option(
    "--judge-model",
    metavar="M",
    help="Answers the `judge` assertions. Required if there are any.  [default: the config's]",
)
@click.option("--baseline", type=INPUT_FILE, help="An earlier run file, to find regressions.")
@click.option("--out", type=OUTPUT_FILE, help="Write the run file.")
@click.option("--regressions-only", is_flag=True, help="Let cases fail that failed in the baseline too, or are new.")
@click.option("--markdown-report", type=OUTPUT_FILE, help="Write the results as Markdown.")
@click.option(
    "--judgments", type=OUTPUT_FILE, help="Write the answers to `judge` assertions as JSONL, for `agreement`."
)
@add_generation_options
@json_option
def command(
    config: InputSource,
    model: str | None,
    judge_model: str | None,
    baseline: InputSource | None,
    out: Path | None,
    regressions_only: bool,
    markdown_report: Path | None,
    judgments: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run each variant of a suite on each case. eval-lab's configurations work as they are.

    Exits 1 on a failed case, a judge's no, a regression or a failed call, and 4 if the model cannot run.

    \b
    evalsite run --config suite.json --out main.run.json
    evalsite run --config suite.json --baseline main.run.json --regressions-only
    """
    baseline_run = read_run_file(baseline) if baseline else None
    if regressions_only and baseline_run is None:
        raise InputError("--regressions-only needs --baseline.")
    plan = _build_plan(config, model, judge_model, baseline_run if regressions_only else None, options["split"])
    run = run_generation(**options | {name: value for name, value in plan.items() if options.get(name) is None})
    verdict = evaluate_suite_run(run, baseline_run, regressions_only)
    if out and baseline and not verdict.passed and out.resolve() == Path(baseline.name).resolve():
        # Otherwise a rerun would compare the failure with itself, and pass.
        click.echo(f"{out} is kept as the baseline, since this run failed.", err=True)
    elif out:
        write_file(out, run.model_dump_json(indent=2) + "\n")
    if markdown_report:
        write_file(markdown_report, verdict.render_markdown())
    if judgments:
        rows = list(run.iter_judgment_rows())
        write_file(judgments, b"".join(write_jsonl(JUDGMENT_COLUMNS, [rows])).decode())
    click.echo(verdict.model_dump_json(indent=2) if as_json else "\n".join(verdict.format_lines()))
    sys.exit(0 if verdict.passed else 1)


def _build_plan(
    config: InputSource, model: str | None, judge: str | None, required_baseline: RunFile | None, split: str
) -> dict[str, Any]:
    suite = read_suite(config)
    if required_baseline:
        _require_overlap(suite, required_baseline, split)
    model, judge = model or suite.model or "demo", judge or suite.judge_model
    cases = "\n".join(case.model_dump_json(exclude_unset=True) for case in suite.cases)
    return {
        "model": DEFAULT_MODELS.get(model, model),
        "judge_model": DEFAULT_MODELS.get(judge, judge) if judge else DEFAULT_JUDGE_MODELS.get(model),
        "repeats": suite.repeats,
        "dataset": Path(config.name).stem[:200],
        "variants": [variant.model_dump(exclude_unset=True) for variant in suite.variants],
        "cases": InputSource("cases.jsonl", cases.encode()),
    }


def _require_overlap(suite: SuiteConfig, baseline: RunFile, split: str) -> None:
    """Raise `InputError` if `baseline` shares no checked variant and case with `suite`, as nothing could regress."""
    checked = [case for case in suite.cases if case.assertions or case.constraints is not None]
    cases = [case.id for case in checked if split in ("all", case.split)]
    planned = ResultMatrix.from_outputs((variant.id, case, True) for variant in suite.variants for case in cases)
    baseline_results = (baseline.build_hard_results(), baseline.build_soft_results())
    if not any(compare_results(results, planned).compared for results in baseline_results):
        raise InputError("The baseline has no checked variant and case of this suite, so nothing could regress.")
