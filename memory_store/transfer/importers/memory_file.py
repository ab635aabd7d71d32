"""A memory file: facts that are closed by a pipe. They may look like JSON, bullets or headings."""

from collections.abc import Iterator

from ltm.memory_store.facts import pipe_format
from ltm.memory_store.transfer.finding import JSON_SUFFIXES, MARKDOWN_SUFFIXES, TABLE_SUFFIXES
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import Item, Own
from ltm.memory_store.transfer.rows import fact_of
from ltm.memory_store.transfer.source import Source


class MemoryFile(Importer):
    name = "a memory file"

    def recognises(self, source: Source) -> bool:
        if source.suffix in (*TABLE_SUFFIXES, *JSON_SUFFIXES):
            return False
        lines = [line.strip() for line in source.lines if line.strip()]
        # The rows of a Markdown table end in a pipe too, but also begin with one.
        closed = sum(line.endswith("|") and not line.startswith("|") for line in lines)
        if source.path.name.startswith("MemFile") or (closed and closed == len(lines)):
            return True
        if source.suffix in MARKDOWN_SUFFIXES or source.is_json:
            return False
        # Someone has added lines by hand, or has typed all their facts on one.
        return 2 * closed > len(lines) - 1 > 0 or (len(lines) == 1 and "|" in lines[0] and "`" not in lines[0])

    def read(self, source: Source) -> Iterator[Item]:
        for number, line in enumerate(source.lines, 1):
            yield from (Own(fact_of(text, f"line {number}")) for text in pipe_format.parse(line))
