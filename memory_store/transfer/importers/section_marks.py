"""Entries with a line of § between them, as Hermes keeps USER.md and MEMORY.md."""

from collections.abc import Iterator
from itertools import groupby

from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import EMPTY, Item, Skipped
from ltm.memory_store.transfer.notes.filler import is_empty
from ltm.memory_store.transfer.notes.inline import plain_text
from ltm.memory_store.transfer.notes.lines import unwrapped
from ltm.memory_store.transfer.rows import fact_of
from ltm.memory_store.transfer.source import Source


class SectionMarks(Importer):
    name = "entries divided by §"

    def recognises(self, source: Source) -> bool:
        return any(line.strip() == "§" for line in source.lines)

    def read(self, source: Source) -> Iterator[Item]:
        for is_a_mark, group in groupby(enumerate(source.note.split("\n"), 1), lambda pair: pair[1].strip() == "§"):
            numbers, lines = zip(*group, strict=True)
            typed = "\n".join(unwrapped([line.lstrip("#") if line.startswith("#") else line for line in lines]))
            if typed and not is_a_mark:
                text = plain_text(typed, is_markdown=False)
                yield Skipped(EMPTY, typed) if is_empty(text) else fact_of(text, f"line {numbers[0]}")
