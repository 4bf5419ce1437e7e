"""Agreement between judges and human raters: measures, verdicts, slices and reports."""
