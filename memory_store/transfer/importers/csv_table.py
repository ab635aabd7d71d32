"""A table with a header row, in CSV or with another delimiter."""

import csv
import io
from collections.abc import Iterator

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.transfer.dates import order_of
from ltm.memory_store.transfer.export import FORMULA
from ltm.memory_store.transfer.finding import TABLE_SUFFIXES, NotReadError
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import Item, Note
from ltm.memory_store.transfer.rows import EXPIRY_FIELDS, FIELDS, TEXT_FIELDS, TIME_FIELDS, field_name, read_row
from ltm.memory_store.transfer.source import Source

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20


class CsvTable(Importer):
    name = "a table"

    def recognises(self, source: Source) -> bool:
        return source.suffix in TABLE_SUFFIXES or _header(source) is not None

    def read(self, source: Source) -> Iterator[Item]:
        if not source.text.strip():
            return
        if (header := _header(source)) is None:
            raise NotReadError(
                "no header row names a column `text`, `fact` or `memory`. Add one, or save a plain list as .txt."
            )
        rows = dict(_rows(source.text, *header))
        order = order_of(row.get(name, "") for row in rows.values() for name in (*TIME_FIELDS, *EXPIRY_FIELDS))
        for where, row in rows.items():
            yield from read_row(row, where, order=order)
        unknown = dict.fromkeys(name for row in rows.values() for name in row if row[name] and name not in FIELDS)
        yield from (Note("Columns left out", name) for name in unknown)


def _header(source: Source) -> tuple[int, str] | None:
    """How many lines come before it, and its delimiter."""
    for skipped, line in enumerate(source.lines[:_TITLE_ROWS]):
        delimiter = max(_DELIMITERS, key=line.count)
        names = set(map(field_name, line.split(delimiter)))
        if "role" in names:  # then `content` holds messages
            names.discard("content")
        is_surely_a_table = source.suffix in TABLE_SUFFIXES or (delimiter != "|" and names & {"id", *TIME_FIELDS})
        if names.intersection(TEXT_FIELDS) and (
            is_surely_a_table or ({"id", "learned_at"} & names and "" not in names)
        ):
            return skipped, delimiter
    return None


def _rows(text: str, skipped: int, delimiter: str) -> Iterator[tuple[str, dict[str, str]]]:
    csv.field_size_limit(limits.FILE_BYTES)
    lines = io.StringIO(text, newline="").readlines()[skipped:]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    where = f"line {skipped + 1}"
    try:
        for row in reader:
            header = header or list(map(field_name, row))
            if "".join(row[len(header) :]).strip():
                raise InvalidInputError(
                    f"{where} has more cells than the header; put a text that holds {delimiter!r} in quotes."
                )
            if "".join(row).strip() and list(map(field_name, row)) != header:
                cells = (cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell for cell in row)
                yield where, dict(zip(header, cells, strict=False))
            where = f"line {skipped + reader.line_num + 1}"
    except csv.Error as error:
        raise InvalidInputError(f"{where} is not valid CSV: {error}.") from None
