"""Turns a note into facts. Each opens with the headings and parent items that give it its meaning."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts.labels import checked_labels
from ltm.memory_store.records import Labels
from ltm.memory_store.transfer.dates import past_time
from ltm.memory_store.transfer.items import DELETED, EMPTY, FILLER, Item, Skipped
from ltm.memory_store.transfer.notes.filler import filler_among, is_empty
from ltm.memory_store.transfer.notes.inline import plain_text
from ltm.memory_store.transfer.notes.lines import is_a_label
from ltm.memory_store.transfer.notes.outline import Entry, outline
from ltm.memory_store.transfer.notes.tidying import Tidied, tidied
from ltm.memory_store.transfer.rows import EXPIRY_FIELDS, TIME_FIELDS, fact_of, last_day

# A title of only these words says no more than that this is a memory. Any other is kept, which costs only length.
_OF_ANY_TITLE = frozenset(
    "about added agents all chatgpt claude context facts gemini human index info information list long longterm md me "
    "memories memory model my notes of profile saved stored term the txt user you your".split()
)
_FILE_NAME = re.compile(r"^(?:MEMORY|USER|CLAUDE|AGENTS|GEMINI)(?:\.local)?\.md\b[\s:–—-]*", re.IGNORECASE)
_CHECK_BOX = re.compile(r"\[([ xX])\](?:\s+|$)|([☐☑☒])\s*")
_STAMP = re.compile(
    r"\[([^\]]*\d{4}[^\]]*|unknown|(?:no|unknown) date|date \w+|undated)\](?!\()[.:]?\s*(?:[-–—:]\s+)?", re.IGNORECASE
)
_BARE_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)(?:\s+[-–—]\s+|[:：]\s*)")
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?\.?[ ./](?:\d\d?|[^\W\d]{3,}\.?)[ ./]\d{4}|[A-Z][a-z]{2,8}\.? \d\d?,? \d{4}"
)
_STRUCK = "struck out"


def date_in(text: str) -> datetime | None:
    return past_time(match[0]) if (match := _DATE.search(text)) else None


def facts_in(
    text: str, *, is_markdown: bool, title: str = "", at: datetime | None = None, has_filler: bool | None = None
) -> Iterator[Item]:
    """`title` and `at` hold for all of it, unless its front matter has its own.

    If it is not known whether it `has_filler`, only plain lines with no heading or bullet are taken to have none.
    """
    note = tidied(text.replace("\r\n", "\n"), is_markdown=is_markdown)
    entries, front = outline(note.lines, is_markdown=is_markdown), note.front_matter
    yield from (Skipped(FILLER, each) for each in note.around_the_list)
    yield Skipped("comments", times=len(note.comments))
    # A name such as user_profile only labels the file.
    named = [
        front.get("title"),
        *(name for name in [str(front.get("name", ""))] if name != name.lower() or " " in name),
    ]
    title = next((name for name in named if name and isinstance(name, str)), title)
    if any(entry.kind == "heading" and entry.typed.casefold() == title.casefold() for entry in entries):
        title = ""
    at = next(filter(None, (past_time(front[name]) for name in (*TIME_FIELDS, "modified") if name in front)), at)
    has_an_outline = any(entry.kind in ("heading", "item") for entry in entries)
    is_judged = has_an_outline or bool(front) if has_filler is None else has_filler
    top = _Parent(Entry(-1, title, 0, "heading"), title, at)
    yield from _Walk(note, top, is_markdown, filler_among(entries) if is_judged else set()).run(entries)


@dataclass
class _Parent:
    entry: Entry
    text: str
    at: datetime | None
    skipped_as: str | None = None
    has_children: bool = False
    has_facts: bool = False


class _Walk:
    def __init__(self, note: Tidied, top: _Parent, is_markdown: bool, filler: set[int]) -> None:
        self._parents, self._is_markdown, self._filler = [top], is_markdown, filler
        self._labels, self._comments = _labels_of(note.front_matter), sorted(note.comments.items(), reverse=True)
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
        stamp = _STAMP.match(typed) or _BARE_STAMP.match(typed)
        if stamp and ((when := past_time(stamp[1])) or not re.search(r"\d", stamp[1])):
            # A bare date may be part of what is said, so it stays unless the list has dates in brackets too.
            at, typed = when or at, typed[stamp.end() :] if self._has_stamps and typed[stamp.end() :] else typed
        elif entry.leads and (entry.kind != "item" or _DATE.fullmatch(typed.strip("*_: "))):
            at = date_in(typed) or at
        text = self._row(entry) if entry.cells else self._plain(typed.removeprefix("[stated] "))
        if (not text or is_a_label(text)) and re.search(r"~~|<(del|s|strike)>", typed):
            skipped_as = skipped_as or _STRUCK
        return _Parent(entry, text and text + state, at, skipped_as)

    def _row(self, entry: Entry) -> str:
        """Nothing if its first cell was struck out, or if only that one is filled."""
        cells = [(self._plain(column), self._plain(cell)) for column, cell in entry.cells]
        filled = [(column, cell) for column, cell in cells if not is_empty(cell)]
        if (entry.cells[0][1] and not cells[0][1]) or (len(cells) > 1 and filled == cells[:1]):
            return ""
        return "; ".join(f"{column.rstrip(':')}: {cell}" if column else cell for column, cell in filled)

    def _plain(self, typed: str) -> str:
        return plain_text(typed, is_markdown=self._is_markdown)

    def _close(self, own: _Parent) -> Iterator[Item]:
        """A parent is told by the facts within it. One that has none may be a fact itself."""
        entry = own.entry
        is_a_title = entry.kind == "heading" and not re.search(r"(: |：)\S", own.text)
        if own.has_facts:
            self._parents[-1].has_facts = True
        elif own.skipped_as:
            yield from [] if own.has_children else [Skipped(own.skipped_as)]
        elif entry.leads and (is_a_title or is_a_label(own.text) or (own.has_children and entry.kind != "item")):
            yield from [] if own.has_children or not _as_a_title(own.text) else [Skipped(EMPTY, own.text)]
        elif not own.text or (entry.kind != "code" and is_empty(own.text)):
            yield Skipped(EMPTY, own.text or entry.typed)
        elif entry.line in self._filler:
            yield Skipped(FILLER, own.text)
        else:
            for parent in (parent for parent in self._parents if not parent.has_facts):
                parent.has_facts = True
                if parent.entry.kind == "paragraph" and parent.entry.line in self._filler:
                    yield Skipped(FILLER, parent.text)
                    parent.text = ""
                parent.text = _as_a_title(parent.text)
            path = [parent.text for parent in self._parents if parent.text]
            yield fact_of(": ".join([*path, own.text]), f"line {entry.line + 1}", own.at, self._labels)


def _as_a_title(text: str) -> str:
    text = _FILE_NAME.sub("", text).rstrip(":：. ")
    words = re.findall(r"\w+", text.casefold())
    return "" if words and _OF_ANY_TITLE.issuperset(words) else text


def _labels_of(front: Mapping[str, Any]) -> Labels | None:
    tags, expiry = front.get("tags") or [], next((front[name] for name in EXPIRY_FIELDS if front.get(name)), None)
    tags = re.split(r"[,\s]+" if "," not in tags else r"\s*,\s*", tags) if isinstance(tags, str) else tags
    taken = {"title", "tags", "modified", *TIME_FIELDS, *EXPIRY_FIELDS}
    nested = front["metadata"] if isinstance(front.get("metadata"), dict) else {}
    metadata = {
        name: value
        for name, value in {**front, **nested}.items()
        if name not in taken and isinstance(value, str) and 0 < len(value) <= limits.TAG_CHARS
    }
    try:
        listed = [tag.lstrip("#") for tag in tags if isinstance(tag, str) and tag.strip("# ")]
        return checked_labels(listed, metadata, expiry and last_day(expiry))
    except InvalidInputError as error:
        raise InvalidInputError(f"in its front matter: {error}") from None
