import sys
from dataclasses import asdict
from pathlib import Path

import click

from evalcore.formatting import format_count
from evalsite.cli.options import json_option, print_json
from evalsite.lint.linter import lint_paths


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
def command(paths: tuple[Path, ...], strict: bool, as_json: bool) -> None:
    """Check cases, rubrics, prompts and manifests, with no model and no database.

    It reads every evaluation file under each PATH, and exits 1 if one is malformed, a rubric is incomplete, a
    placeholder does not resolve, a path leaves the directory, a fixture contains a possible credential,
    or a prompt breaks its contract.

    \b
    evalsite lint evals/
    """
    report = lint_paths(paths or [Path()])
    passed = not (report.problems or (strict and report.warnings))
    if as_json:
        problems, warnings = list(map(asdict, report.problems)), list(map(asdict, report.warnings))
        print_json({"passed": passed, "checked": report.checked, "problems": problems, "warnings": warnings})
    else:
        for warning in report.warnings:
            click.echo(f"Warning: {warning}", err=True)
        for problem in report.problems:
            click.echo(problem)
        checked = ", ".join(f"{kind} ({count})" for kind, count in report.checked.items())
        problem_count = len(report.problems) + strict * len(report.warnings)
        outcome = format_count(problem_count, "problem") if problem_count else "No problems"
        click.echo(f"{outcome}. Checked: {checked}.")
    sys.exit(0 if passed else 1)
