"""A memory file: facts that are each closed by a pipe. They may look like JSON, bullets or headings."""

import re

from ltm.memory_store.facts import pipe_format
from ltm.memory_store.transfer.importers.base import JSON_SUFFIXES, Imported, Source


def read(source: Source) -> Imported | None:
    if source.suffix in (".csv", ".tsv", *JSON_SUFFIXES):
        return None
    lines = re.split(r"\r\n?|\n", source.text)
    # The rows of a Markdown table end in a pipe too, but also begin with one.
    if not all(line.rstrip().endswith("|") and not line.startswith("|") for line in lines if line.strip()):
        return None
    found = Imported()
    for number, line in enumerate(lines, 1):
        for fact in pipe_format.parse(line):
            found.add_fact({"text": fact}, f"line {number}")
    return found
