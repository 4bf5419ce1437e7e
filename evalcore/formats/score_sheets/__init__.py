"""Read labels and judgments from tables in long or wide format, without Django."""

from evalcore.formats.score_sheets.reader import read_rubric, read_scores, read_sheet
from evalcore.formats.score_sheets.rows import LabelRow, ParsedScores

__all__ = ["LabelRow", "ParsedScores", "read_rubric", "read_scores", "read_sheet"]
