"""Files made in memory."""

import io

import openpyxl
import pytest

from evalcore.errors import EvalsiteError
from evalcore.formats.score_sheets import read_scores
from evalcore.tabular.source import InputSource


def build_text_file(text, name="sheet.csv", encoding="utf-8"):
    return InputSource(name, text.encode(encoding))


def build_workbook(prepare=None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if prepare:
        prepare(workbook)
    workbook.save(data := io.BytesIO())
    return InputSource("book.xlsx", data.getvalue())


def capture_error(read, *arguments, **options):
    """Call `read`, and return the `EvalsiteError` that it raises."""
    with pytest.raises(EvalsiteError) as caught:
        read(*arguments, **options)
    return caught.value


def get_problem_locations(error):
    return [(problem.line, problem.field) for problem in error.problems]


def build_rubric(**levels):
    """`build_rubric(tone="1 2 3", correct="fail pass")`, with each scale following from its levels."""

    def infer_scale(names):
        return "pairwise" if "tie" in names else "binary" if len(names) == 2 else "ordinal"

    criteria = [
        {
            "id": key,
            "question": f"{key}?",
            "scale": infer_scale(names.split()),
            "levels": [{"value": n} for n in names.split()],
        }
        for key, names in levels.items()
    ]
    return {"name": "rubric", "criteria": criteria}


def read_labels(source, spec, layout=None):
    return read_scores(source, None, spec, layout)


def read_judgments(source, spec, layout=None):
    return read_scores(None, source, spec, layout)
