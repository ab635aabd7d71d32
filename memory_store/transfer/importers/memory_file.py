"""A memory file: facts that are each closed by a pipe. They may look like JSON, bullets or headings."""

import re

from ltm.memory_store.facts import pipe_format
from ltm.memory_store.transfer.importers.base import Imported, Source

# One that no pipe closes, or the row of a Markdown table.
_OTHER_LINE = re.compile(r"[^|\s][^\S\r\n]*+(?![^\r\n])|(?<![^\r\n])\|")


def read(source: Source) -> Imported | None:
    if source.suffix in (".csv", ".tsv") or _OTHER_LINE.search(source.text):
        return None
    found = Imported()
    for number, line in enumerate(re.split(r"\r\n?|\n", source.text), 1):
        for fact in pipe_format.parse(line):
            found.add_fact({"text": fact}, f"line {number}")
    return found
