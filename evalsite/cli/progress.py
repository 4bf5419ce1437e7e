"""A progress bar for model calls, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
lazy from tqdm import tqdm

from evalcore.formatting import format_usd
from model_calls.jobs.schemas import BaseProgress

LOG_INTERVAL_SECONDS = 15


@contextmanager
def show_progress(unit: str) -> Iterator[Callable[[BaseProgress], None]]:
    """Yield a progress callback. If stderr is not a terminal, it logs every `LOG_INTERVAL_SECONDS` instead."""
    if not sys.stderr.isatty():
        yield _build_progress_logger(unit)
        return
    with tqdm(unit=f" {unit}", leave=False, dynamic_ncols=True) as bar:

        def update_bar(progress: BaseProgress) -> None:
            bar.total = progress.total
            cost = format_usd(progress.cost_usd)
            bar.set_postfix_str(f"{progress.errors:,} errors, cost {cost}", refresh=False)
            bar.update(progress.completed_count - bar.n)
            bar.refresh()

        yield update_bar


def _build_progress_logger(unit: str) -> Callable[[BaseProgress], None]:
    logged_at = time.monotonic()

    def log_progress(progress: BaseProgress) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= LOG_INTERVAL_SECONDS:
            logged_at = time.monotonic()
            counts = f"{progress.completed_count:,} of {progress.total:,} {unit}"
            click.echo(f"{counts}, {progress.errors:,} errors", err=True)

    return log_progress
