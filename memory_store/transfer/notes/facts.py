"""Turns a note into facts. Each opens with the headings and parent items that give it its meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from ltm.memory_store.records import Labels
from ltm.memory_store.transfer.dates import past_time
from ltm.memory_store.transfer.items import DELETED, EMPTY, FILLER, Item, Skipped
from ltm.memory_store.transfer.notes.entries import Entry
from ltm.memory_store.transfer.notes.filler import filler_among, is_empty
from ltm.memory_store.transfer.notes.front_matter import read_front_matter
from ltm.memory_store.transfer.notes.inline import plain_text
from ltm.memory_store.transfer.notes.lines import has_a_value, is_a_label
from ltm.memory_store.transfer.notes.outline import outline
from ltm.memory_store.transfer.notes.tidying import Tidied, tidied
from ltm.memory_store.transfer.notes.titles import as_an_opening, date_in, says_nothing
from ltm.memory_store.transfer.rows import fact_of

_CHECK_BOX = re.compile(r"\[([ xX])\](?:\s+|$)|([☐☑☒])\s*")
_STAMP = re.compile(
    r"\**\[([^\]]*\d{4}[^\]]*|unknown|(?:no|unknown) date|date \w+|undated)\](?!\()\**[.:]?\s*(?:[-–—:]\s+)?(?=\S)",
    re.IGNORECASE,
)
_BARE_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)(?:\s+[-–—]\s+(?=\S)|(?=[:：]))")
_STRUCK = re.compile(r"~~|<(?:del|s|strike)>")


def facts_in(
    text: str,
    *,
    is_markdown: bool,
    title: str = "",
    path_title: str = "",
    at: datetime | None = None,
    has_filler: bool | None = None,
) -> Iterator[Item]:
    """`title` and `at` hold for all of it. `path_title` holds only where the note does not name its own subject.

    If it is not known whether it `has_filler`, only plain lines with no title or bullet are taken to have none.
    """
    note = tidied(text.replace("\r\n", "\n"), is_markdown=is_markdown)
    entries, front = outline(note.lines, is_markdown=is_markdown), read_front_matter(note.front_matter)
    yield from (Skipped(FILLER, each) for each in note.around_the_list)
    yield Skipped("comments", times=len(note.comments))
    yield from front.notes
    if not (first := next((entry for entry in entries if entry.kind != "end"), None)):
        yield Skipped("front matter with no note under it", times=bool(note.front_matter))
        return
    has_a_bare_title = first.kind in ("heading", "paragraph") and says_nothing(first.typed)
    if has_filler is None:
        has_filler = has_a_bare_title or bool(note.front_matter) or any(e.kind in ("heading", "item") for e in entries)
    filler = filler_among([e for e in entries if e is not first or not has_a_bare_title]) if has_filler else set()
    is_its_own = front.title or title or (has_a_bare_title and first.rank == 1)
    title = front.title or title or path_title * (not is_its_own)
    last = title.rpartition(": ")[2].casefold()
    if first.kind == "heading" and last in first.typed.casefold():
        title = title.rpartition(": ")[0]
    top = _Parent(Entry(-1, title, 0, "heading"), title, front.at or at)
    yield from _Walk(note, top, front.labels, filler, is_markdown, is_named_by_path=not is_its_own).run(entries)


@dataclass
class _Parent:
    entry: Entry
    text: str
    at: datetime | None
    skipped_as: str | None = None
    has_children: bool = False
    has_facts: bool = False


class _Walk:
    def __init__(
        self,
        note: Tidied,
        top: _Parent,
        labels: Labels | None,
        filler: set[int],
        is_markdown: bool,
        *,
        is_named_by_path: bool,
    ) -> None:
        self._parents, self._labels, self._filler = [top], labels, filler
        self._is_markdown, self._is_named_by_path = is_markdown, is_named_by_path
        self._comments = sorted(note.comments.items(), reverse=True)
        self._has_stamps = any(_STAMP.match(line.lstrip("-*• ")) for line in note.lines)

    def run(self, entries: list[Entry]) -> Iterator[Item]:
        for entry in [*entries, Entry(0, "", 1, "end")]:
            while self._parents[-1].entry.rank >= entry.rank:
                yield from self._close(self._parents.pop())
            if entry.kind != "end":
                self._parents[-1].has_children = True
                own = self._read(entry)
                if entry.leads:
                    self._parents.append(own)
                else:
                    yield from self._close(own)

    def _read(self, entry: Entry) -> _Parent:
        above, typed, state = self._parents[-1], entry.typed, ""
        at, skipped_as = above.at, above.skipped_as
        while self._comments and self._comments[-1][0] <= entry.line:
            # OpenClaw notes an entry's date and status in a comment above it.
            if noted := re.search(r"observed: (\S+) \| status: (\w+)", self._comments.pop()[1]):
                at, skipped_as = past_time(noted[1]) or at, DELETED if noted[2] == "superseded" else skipped_as
        if entry.kind == "code":
            return _Parent(entry, typed, at, skipped_as)
        if box := _CHECK_BOX.match(typed):
            typed, state = typed[box.end() :], " (not done)" if (box[1] or box[2]) in " ☐" else " (done)"
        typed, stated = self._undated(typed.removeprefix("[stated] "), entry)
        text = self._row(entry) if entry.cells else plain_text(typed, is_markdown=self._is_markdown)
        # What is left of "~~Smokes~~ (quit)" is only a remark on it.
        if _STRUCK.search(typed) and (not text or is_a_label(text) or (_STRUCK.match(typed) and not text[0].isalnum())):
            skipped_as = skipped_as or "struck out"
        return _Parent(entry, text and text + state, stated or at, skipped_as)

    def _undated(self, typed: str, entry: Entry) -> tuple[str, datetime | None]:
        if (stamp := _STAMP.match(typed)) and ((when := past_time(stamp[1])) or not re.search(r"\d", stamp[1])):
            return typed[stamp.end() :], when
        if (stamp := _BARE_STAMP.match(typed)) and (when := date_in(stamp[1])):
            # It may be part of what is said, so it stays unless the list has dates in brackets too.
            return typed[stamp.end() :].lstrip(":： ") if self._has_stamps else typed, when
        return typed, date_in(typed) if entry.leads and entry.kind != "item" else None

    def _row(self, entry: Entry) -> str:
        """Nothing if its first cell was struck out, or if only that one is filled."""
        cells = [[plain_text(each, is_markdown=self._is_markdown) for each in pair] for pair in entry.cells]
        filled = [[column, cell] for column, cell in cells if not is_empty(cell)]
        if (entry.cells[0][1] and not cells[0][1]) or (any(column for column, _ in cells[1:]) and filled == cells[:1]):
            return ""
        return "; ".join(f"{column.rstrip(':')}: {cell}" if column else cell for column, cell in filled)

    def _close(self, own: _Parent) -> Iterator[Item]:
        """A parent is told by the facts within it. One that has none may be a fact itself."""
        entry = own.entry
        is_a_title = (entry.kind == "heading" and not has_a_value(own.text)) or (entry.leads and is_a_label(own.text))
        if own.has_facts:
            self._parents[-1].has_facts = True
        elif own.skipped_as:
            yield from [] if own.has_children else [Skipped(own.skipped_as, own.text * (own.skipped_as != DELETED))]
        elif own.text and entry.line in self._filler:
            yield Skipped(FILLER, own.text)
        elif says_nothing(own.text) and entry.kind in ("heading", "paragraph") and len(self._parents) == 1:
            yield Skipped("a title", own.text, times=not (entry.leads or own.has_children))
        elif is_a_title or (own.has_children and entry.kind != "item" and not own.text.endswith(".")):
            reason = "headings with nothing under them" if entry.kind == "heading" else EMPTY
            yield from [] if own.has_children else [Skipped(reason, own.text)]
        elif not own.text or (entry.kind != "code" and is_empty(own.text)):
            yield Skipped(EMPTY, own.text or entry.typed)
        else:
            yield from self._fact(own)

    def _fact(self, own: _Parent) -> Iterator[Item]:
        path: list[str] = []
        for parent in self._parents[self._is_named_by_path and own.text.startswith("User") :]:
            is_filler = parent.entry.kind == "paragraph" and parent.entry.line in self._filler
            yield from [Skipped(FILLER, parent.text)] if is_filler and not parent.has_facts else []
            parent.has_facts = True
            # Under "Laptop", "Memory" says something after all.
            if not is_filler and ((path and parent.entry.rank > 1) or not says_nothing(parent.text)):
                path += filter(None, [as_an_opening(parent.text)])
        yield fact_of(": ".join([*path, own.text]), f"line {own.entry.line + 1}", own.at, self._labels)
