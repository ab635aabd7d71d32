"""ltm's own Markdown export, in which every item is a fact exactly as it stands."""

from collections.abc import Iterator

from markdown_it.common.utils import unescapeAll

from ltm.memory_store.transfer.export import MARKDOWN_MARK
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import Item, Own
from ltm.memory_store.transfer.rows import fact_of
from ltm.memory_store.transfer.source import Source


class LtmMarkdown(Importer):
    name = "ltm's Markdown export"

    def recognises(self, source: Source) -> bool:
        """Not once someone has given it headings or lists of their own."""
        others = {line.strip() for line in source.lines if not line.startswith("- ")}
        return others - {"", "-", "# Memory"} == {MARKDOWN_MARK}

    def read(self, source: Source) -> Iterator[Item]:
        for number, line in enumerate(source.lines, 1):
            if line.startswith("- ") and line[2:].strip():
                yield Own(fact_of(unescapeAll(line[2:]), f"line {number}"))
