"""Parse case and output files. This package does not import Django."""

from cases.parsers.cases import read_cases
from cases.parsers.outputs import OutputRow, parse_outputs, read_outputs
from cases.parsers.runs import read_run

__all__ = ["OutputRow", "parse_outputs", "read_cases", "read_outputs", "read_run"]
