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
_SUBJECT_COLUMNS = ("person", "who", "about", "subject", "entity", "name", "topic", "section", "heading")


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
        others: dict[str, None] = {}
        for where, row in rows.items():
            text = next((name for name in TEXT_FIELDS if row.get(name, "").strip()), "text")
            rest = {n: v for n, v in row.items() if v.strip() and n != text and (n not in FIELDS or n in TEXT_FIELDS)}
            # Without these, "Has asthma" would be said of the user.
            opening = [rest.pop(name) for name in _SUBJECT_COLUMNS if name in rest]
            closing = [rest.pop(name) for name in TEXT_FIELDS if name in rest]
            whole = ": ".join(filter(None, [*opening, row.get(text), *closing])) if row.get(text, "").strip() else ""
            others |= dict.fromkeys(rest)
            yield from read_row(row | {text: whole}, where, order=order)
        yield from (Note("Columns left out", name or "one with no name") for name in others)


def _header(source: Source) -> tuple[int, str] | None:
    """How many lines come before it, and its delimiter. A title above it may be "Memories" too."""
    found = []
    for skipped, line in enumerate(source.lines[:_TITLE_ROWS]):
        delimiter = max(_DELIMITERS, key=line.count)
        names = set(map(field_name, line.split(delimiter)))
        if "role" in names:  # then `content` holds messages
            names.discard("content")
        is_in_markdown = line.lstrip().startswith("|")
        is_a_table = source.suffix in TABLE_SUFFIXES or (names & {"id", *TIME_FIELDS} and not is_in_markdown)
        if is_a_table and names.intersection(TEXT_FIELDS):
            found.append((-len(names & FIELDS), skipped, delimiter))
    return min(found)[1:] if found else None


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
