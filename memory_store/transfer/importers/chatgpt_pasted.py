"""What ChatGPT prints when it is asked for all that it knows of the user."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ltm.memory_store.records import Fact, Labels
from ltm.memory_store.transfer.dates import past_time
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import FILLER, Item, Skipped
from ltm.memory_store.transfer.notes.facts import facts_in
from ltm.memory_store.transfer.notes.lines import unwrapped
from ltm.memory_store.transfer.rows import fact_of
from ltm.memory_store.transfer.source import Source

_NUMBERED = (
    "Model Set Context|Assistant Response Preferences|Helpful User Insights"
    "|Notable Past Conversation Topics? Highlights"
)
_NO_MEMORIES = "Recent Conversation Content|User Interaction Metadata"
_SECTION = re.compile(
    rf"^[#* ]*(?:(?P<numbered>{_NUMBERED})|(?P<none>{_NO_MEMORIES})|User Knowledge Memories)[*: ]*$",
    re.IGNORECASE | re.MULTILINE,
)
_DATED_ENTRY = re.compile(r"^ *\d+\. +\[([^\]\n]{4,30})\]\. +", re.MULTILINE)
_ENTRY = re.compile(r"^\d+\. +()", re.MULTILINE)
_CONFIDENCE = re.compile(r"[*(]*Confidence ?[=:] ?\**(\w+)[*).]*", re.IGNORECASE)
_AFTER_THE_LIST = re.compile(r"\n(?:```|\n(?![-*•\s]|\d+[.)] ))")


class ChatGptPasted(Importer):
    name = "a list pasted from ChatGPT"

    def recognises(self, source: Source) -> bool:
        text = source.note
        return not source.is_json and bool(_SECTION.search(text) or _DATED_ENTRY.match(text.lstrip()))

    def read(self, source: Source) -> Iterator[Item]:
        text = source.note
        for section, following in pairwise([None, *_SECTION.finditer(text), None]):
            body = text[section.end() if section else 0 : following.start() if following else None]
            first = _DATED_ENTRY.search(body) or (_ENTRY.search(body) if section and section["numbered"] else None)
            if section and section["none"]:
                yield Skipped("excerpts of chats, or details of devices", times=len(_ENTRY.findall(body)) or 1)
            elif first:
                yield from _numbered_section(body, first.start())
            else:
                yield from facts_in(body.replace("```", ""), is_markdown=False, has_filler=True)


def numbered_entries(text: str) -> Iterator[Fact]:
    """Each is one fact, with any list that it holds. An insight's evidence and confidence become its metadata."""
    _, *parts = _entry_mark(text).split(text)
    for number, (stamp, entry) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        if not (lines := unwrapped(_CONFIDENCE.sub("", entry).splitlines())):
            continue
        metadata = {}
        if confidence := _CONFIDENCE.search(entry):
            metadata = {"confidence": confidence[1].lower()} | ({"evidence": lines.pop()} if lines[1:] else {})
        yield fact_of("\n".join(lines), f"entry {number}", past_time(stamp), Labels(metadata=metadata))


def _entry_mark(text: str) -> re.Pattern[str]:
    """Where entries have dates, a bare number belongs to a list within one."""
    return _DATED_ENTRY if _DATED_ENTRY.search(text) else _ENTRY


def _numbered_section(body: str, start: int) -> Iterator[Item]:
    """Before the entries stands ChatGPT's own explanation, and after them may come its closing words."""
    if before := body[:start].replace("```", "").strip():
        yield Skipped(FILLER, before)
    last = list(_entry_mark(body).finditer(body))[-1]
    end = _AFTER_THE_LIST.search(body, last.end())
    yield from numbered_entries(body[start : end.start() if end else None])
    if end:
        yield from facts_in(body[end.start() :].replace("```", ""), is_markdown=False, has_filler=True)
