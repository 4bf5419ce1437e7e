from pathlib import Path
from typing import Any

import click

from evalcore.errors import InputError, UnavailableError
from evalsite.cli.options import OUTPUT_FILE, json_option, print_json, project_option, write_file
from evalsite.cli.progress import show_progress
from evalsite.client import Client
from evalsite.client.polling import wait_for_job
from model_calls.providers.registry import check_exec_cmd
from prompts.prompt_review.comment import ReviewReport, render_review_comment
from prompts.prompt_review.git import GitRepository
from prompts.prompt_review.manifest import read_manifest
from prompts.prompt_review.selection import select_suites


@click.command()
@click.option("--base", required=True, metavar="REF", help="The branch or commit before the change.")
@click.option("--head", default="HEAD", show_default=True, metavar="REF", help="The commit after it.")
@click.option("--manifest", type=click.Path(path_type=Path), required=True, help="The list of review cases.")
@click.option("--model", required=True, metavar="M", help="anthropic:ID, openai:ID, demo or exec.")
@click.option(
    "--prompt",
    "prompts",
    multiple=True,
    metavar="SUITE=PATH",
    help="A suite's prompt, from the repository's root.  [default: prompts/SUITE*.md]",
)
@click.option("--all", "everything", is_flag=True, help="Review every suite, touched or not.")
@click.option("--budget", "budget_usd", type=float, metavar="USD", help="The most for this review.  [default: 2]")
@click.option(
    "--daily-budget", "daily_budget_usd", type=float, metavar="USD", help="The most for a day's reviews.  [default: 10]"
)
@click.option("--max-calls", type=int, metavar="N", help="The budget where the price is unknown.  [default: 100]")
@click.option("--daily-calls", type=int, metavar="N", help="The same for a day.  [default: 500]")
@click.option("--exec-cmd", metavar="CMD", help="The command that stands for the model `exec`.")
@click.option("--markdown-report", type=OUTPUT_FILE, help="Write the comment here too.")
@project_option
@json_option
def command(
    base: str,
    head: str,
    manifest: Path,
    prompts: tuple[str, ...],
    everything: bool,
    exec_cmd: str | None,
    markdown_report: Path | None,
    project: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Have a model read the prompts that a change touches, and say whether they got better or worse.

    It prints one Markdown comment. Nothing is executed, and the verdict is only advice: it exits 0 whatever
    the model finds, and 4 if the model cannot be used.

    \b
    evalsite review --base main --manifest evals/manifest.json --model anthropic:claude-sonnet-5-6
    """
    check_exec_cmd([options["model"]], exec_cmd)
    parsed_manifest = read_manifest(manifest)
    change = select_suites(
        _find_repository(manifest), base, head, parsed_manifest, _group_prompts_by_suite(prompts), everything
    )
    client = Client(project)
    suites = [suite.model_dump(mode="json") for suite in change.suites]
    started = client.post(
        "reviews/", base=change.base, head=change.head, suites=suites, unaffected=change.unaffected, **options
    )
    with show_progress("calls") as on_progress:
        wait_for_job(client, started["job_id"], exec_cmd, on_progress)
    report = ReviewReport.model_validate(client.get(f"reviews/{started['id']}/"))
    if markdown_report:
        write_file(markdown_report, render_review_comment(report))
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        click.echo(render_review_comment(report), nl=False)
    if report.provider_failed:
        raise UnavailableError(report.stopped or "")


def _find_repository(manifest: Path) -> GitRepository:
    try:
        return GitRepository.find_enclosing(Path.cwd())
    except InputError:
        return GitRepository.find_enclosing(manifest.absolute().parent)


def _group_prompts_by_suite(prompts: tuple[str, ...]) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for entry in prompts:
        suite, _, path = entry.partition("=")
        if not path:
            raise InputError(f"--prompt must have the form SUITE=PATH, not {entry!r}.")
        files.setdefault(suite, []).append(Path(path).as_posix())
    return files
