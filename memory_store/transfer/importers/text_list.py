"""A list in plain text: one fact a line, with or without bullets and headings."""

from collections.abc import Iterator

from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.importers.markdown import read_note
from ltm.memory_store.transfer.items import Item
from ltm.memory_store.transfer.source import Source


class TextList(Importer):
    name = "a list"

    def recognises(self, source: Source) -> bool:
        return not source.is_json

    def read(self, source: Source) -> Iterator[Item]:
        return read_note(source, is_markdown=False)
