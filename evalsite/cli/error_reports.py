"""Reports for a command that ended with an error, so that CI does not show an earlier result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from evalcore.errors import EvalsiteError
from evalcore.formatting import replace_control_characters
from evalcore.markdown import escape_markdown
from evalsite.cli.options import write_file

MAX_REPORTED_ERRORS = 10


def render_error_markdown(exit_code: int, messages: list[str]) -> str:
    heading = "evalsite was given bad input" if exit_code == 2 else "evalsite could not run"
    bullets = "".join(f"\n- Error: {escape_markdown(message)}" for message in messages[:MAX_REPORTED_ERRORS])
    return f"## {heading}\n\nExit code {exit_code}.\n{bullets}\n"


def _render_error_junit(messages: list[str]) -> str:
    root = ElementTree.Element("testsuites", tests="1", errors="1")
    suite = ElementTree.SubElement(root, "testsuite", name="gate", tests="1", errors="1")
    case = ElementTree.SubElement(suite, "testcase", classname="evalsite", name="The gate reaches a result")
    message = replace_control_characters(" ".join(messages[:MAX_REPORTED_ERRORS]))  # XML cannot hold control characters
    ElementTree.SubElement(case, "error", message=message)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


@contextmanager
def write_reports_on_error(junit: Path | None, markdown_report: Path | None) -> Iterator[None]:
    try:
        yield
    except EvalsiteError as error:
        messages = list(map(str, error.problems))
        if junit:
            write_file(junit, _render_error_junit(messages))
        if markdown_report:
            write_file(markdown_report, render_error_markdown(error.exit_code, messages))
        raise
