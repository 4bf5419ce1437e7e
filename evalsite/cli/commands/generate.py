import json
import sys
from pathlib import Path
from typing import Any

import click

from evalcore.tabular.source import InputSource
from evalsite.cli.generation_options import add_generation_options, run_generation
from evalsite.cli.options import INPUT_FILE, OUTPUT_FILE, write_file
from model_calls.templating import find_strategy
from prompts.generation.run_file import CellEntry


@click.command()
@click.option("--cases", type=INPUT_FILE, required=True, help="The cases to write outputs for.")
@click.option(
    "--strategy", required=True, metavar="v0|v1|v2|PATH", help="A bundled strategy, a template, or a chain in YAML."
)
@click.option("--model", required=True, metavar="M", help="anthropic:ID, openai:ID, demo or exec.")
@click.option("--output", type=OUTPUT_FILE, required=True, help="Where to write the outputs, as JSONL.")
@add_generation_options
def command(cases: InputSource, strategy: str, output: Path, **options: Any) -> None:
    """Write an output for each case, ready for `evaluate`, and store them as a run.

    A generation that fails is written with an `error` and no text. Exits 1 if some fail, and 4 if all do.

    \b
    evalsite generate --cases cases.jsonl --strategy v2 --model demo --output v2.jsonl
    """
    prompt = find_strategy(strategy)
    variant = {"id": prompt.name, **prompt.model_dump(mode="json")}
    cells = run_generation(cases=cases, variants=[variant], ask_judge=False, **options).cells
    write_file(output, "".join(json.dumps(_build_output_row(cell), ensure_ascii=False) + "\n" for cell in cells))
    click.echo(f"Wrote {len(cells):,} outputs to {output}.")
    if errors := [cell["error"] for cell in cells if cell.get("error")]:
        click.echo(f"{len(errors):,} of them are errors. The first: {errors[0]}", err=True)
        sys.exit(1)


def _build_output_row(cell: CellEntry) -> dict[str, Any]:
    row = {"case_id": cell["caseId"], "output_id": cell["outputId"], "system": cell["variantId"]}
    if cell.get("error"):
        return row | {"error": cell["error"]}
    return row | ({"title": cell["title"], "body": cell["body"]} if "title" in cell else {"output": cell["output"]})
