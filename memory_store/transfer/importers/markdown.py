"""Notes in Markdown, such as MEMORY.md, USER.md, CLAUDE.md and AGENTS.md."""

from collections.abc import Iterator

from ltm.memory_store.transfer.finding import MARKDOWN_SUFFIXES
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import AGENTS_OWN, Item, Skipped
from ltm.memory_store.transfer.notes.facts import facts_in
from ltm.memory_store.transfer.notes.titles import date_in, title_of_a_path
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
        return read_note(source, is_markdown=True)


def read_note(source: Source, *, is_markdown: bool) -> Iterator[Item]:
    title = title_of_a_path([*source.folders, source.path.stem]) if source.is_among_others else ""
    return facts_in(source.note, is_markdown=is_markdown, path_title=title, at=date_in(title or source.path.stem))
