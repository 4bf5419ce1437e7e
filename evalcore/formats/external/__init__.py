"""Convert other tools' files to the tables that evalsite's own formats produce."""

from evalcore.tabular.table import Table

# Keyed by part: cases, outputs, labels or judgments.
type TablesByPart = dict[str, Table]
ARCHIVE_PART_FIELD = "evalsite_record"
