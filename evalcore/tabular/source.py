"""Unparsed input from a file, an upload or a request body."""

from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from evalcore.errors import InputError, Problem
from evalcore.tabular.decoding import decode_text
from evalcore.tabular.limits import MAX_FILE_BYTES, enforce_limit

ZIP_SIGNATURE, OLD_EXCEL_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# The running command's `--encoding`. It also applies to the files that other files refer to.
FILE_ENCODING: ContextVar[str | None] = ContextVar("file_encoding", default=None)


@dataclass(frozen=True, slots=True)
class InputSource:
    """The bytes of a file, or the inline JSON value that a request sent instead."""

    name: str
    data: bytes | list[Any] | dict[str, Any]
    # Set only for a file that a command opened, so that a request can never read the server's disk.
    directory: Path | None = None
    # The file's own bytes, if `convert_to_utf8` has replaced `data`.
    original_data: bytes | None = None

    @classmethod
    def from_path(cls, path: Path | str) -> Self:
        try:
            enforce_limit(MAX_FILE_BYTES, Path(path).stat().st_size, "bytes", str(path))
            return cls(str(path), Path(path).read_bytes(), Path(path).parent).convert_to_utf8(FILE_ENCODING.get())
        except OSError as error:
            raise InputError(Problem(error.strerror or "cannot be read", str(path))) from None

    def convert_to_utf8(self, encoding: str | None) -> Self:
        """Convert a text file from `encoding` to UTF-8. Workbooks and inline values have no encoding."""
        data = self.data
        if not encoding or not isinstance(data, bytes) or data.startswith((ZIP_SIGNATURE, OLD_EXCEL_SIGNATURE)):
            return self
        return replace(self, data=decode_text(data, self.name, encoding=encoding).encode(), original_data=data)

    def open_relative(self, name: str) -> Self:
        """Open the referenced file `name`, which must be inside `directory`."""
        if self.directory is None:
            advice = "send that file instead, or read both with `evalsite import cases`"
            raise InputError(Problem(f"refers to the file {name!r}; {advice}", self.name))
        if not (self.directory / name).resolve().is_relative_to(self.directory.resolve()):
            raise InputError(Problem(f"refers to {name!r}, which is outside its directory", self.name))
        return self.from_path(self.directory / name)
