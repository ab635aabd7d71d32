"""Notes in Markdown, such as MEMORY.md, USER.md, CLAUDE.md and AGENTS.md."""

import re
from collections.abc import Iterator

from ltm.memory_store.transfer.finding import MARKDOWN_SUFFIXES
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import AGENTS_OWN, Item, Skipped
from ltm.memory_store.transfer.notes.facts import date_in, facts_in
from ltm.memory_store.transfer.source import Source

# Beside USER.md, and with the same labels, these describe the agent.
_OF_THE_AGENT = ("SOUL.md", "IDENTITY.md", "BOOTSTRAP.md", "HEARTBEAT.md", "TOOLS.md", "persona.md")


class Markdown(Importer):
    name = "Markdown"

    def recognises(self, source: Source) -> bool:
        return source.suffix in MARKDOWN_SUFFIXES and not source.is_json

    def read(self, source: Source) -> Iterator[Item]:
        if source.path.name in _OF_THE_AGENT:
            return iter([Skipped(AGENTS_OWN, source.path.name)])
        # In a folder of notes, only its name may say that maud.md is about Maud.
        is_named = source.is_among_others and not re.search("^# ", source.note, re.MULTILINE)
        title = re.sub("_+", " ", source.path.stem) if is_named else ""
        return facts_in(source.note, is_markdown=True, title=title, at=date_in(source.path.stem))
