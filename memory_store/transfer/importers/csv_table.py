"""A table with a header row, in CSV or with another delimiter."""

import csv
import io
import re

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.transfer.export import FORMULA
from ltm.memory_store.transfer.importers.base import TEXT_FIELDS, Imported, Source

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20


def read(source: Source) -> Imported | None:
    lines, is_table = io.StringIO(source.text, newline="").readlines(), source.suffix in (".csv", ".tsv")
    for skipped, line in enumerate(lines[:_TITLE_ROWS]):
        delimiter = max(_DELIMITERS, key=line.count)
        header = set(map(_column, line.split(delimiter)))
        if header & set(TEXT_FIELDS) and (is_table or {"id", "learned_at"} & header):
            return _read_rows(lines[skipped:], delimiter, skipped)
    if is_table and source.text.strip():
        raise InvalidInputError(
            "no header row names a column `text`, `fact` or `memory`. Add one, or save a plain list as .txt."
        )
    return None


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip("\"'").strip().lower())


def _read_rows(lines: list[str], delimiter: str, skipped: int) -> Imported:
    csv.field_size_limit(limits.FILE_BYTES)
    reader, found = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), Imported()
    header: list[str] = []
    where = f"line {skipped + 1}"
    try:
        for row in reader:
            header = header or list(map(_column, row))
            if "".join(row[len(header) :]).strip():
                raise InvalidInputError(
                    f"{where} has more cells than the header; put a text that holds {delimiter!r} in quotes."
                )
            if "".join(row).strip() and list(map(_column, row)) != header:
                cells = (cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell for cell in row)
                found.add_fact(dict(zip(header, cells, strict=False)), where)
            where = f"line {skipped + reader.line_num + 1}"
    except csv.Error as error:
        raise InvalidInputError(f"{where} is not valid CSV: {error}.") from None
    return found
