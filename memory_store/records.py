"""The plain data that passes between the store and everything above it."""

import unicodedata
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

USER, ASSISTANT = "user", "assistant"
"""The speakers of a chat."""
ARTIFACTS = "/artifacts"
"""Ends the name of a session whose messages are named texts, and no conversation."""
MessageKey = tuple[str, str]
"""A session, and an id within it."""
ANY_SESSION = ""
"""In the key of a message whose id is random, and which several sessions may hold."""
Origin = Literal["turn", "command", "hand edit", "found", "import", "undo", "role", "reflection"]
Reason = Literal["duplicate", "split", "outdated", "past plan", "interest"]
Status = Literal["saved", "already known", "nothing to save"]


@dataclass(frozen=True, slots=True)
class Fact:
    """One entry of the memory file. Its id stays the same when its text is replaced."""

    id: str
    text: str
    learned_at: datetime
    source: str | None = None
    """The user's words that it came from."""
    replaces: str | None = None
    """The text that it had before."""
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    expires: date | None = None
    """The last day on which it holds."""
    space: str | None = None
    """Where it is from, or None for the user's own memory."""

    def has_expired(self, today: date | None = None) -> bool:
        return self.expires is not None and self.expires < (today or date.today())


@dataclass(frozen=True, slots=True)
class Labels:
    """What a caller attaches to a fact."""

    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    expires: date | None = None


@dataclass(frozen=True, slots=True)
class FactHit(Fact):
    score: float = field(kw_only=True)
    """Higher is a better match."""


@dataclass(frozen=True, slots=True)
class Message:
    """One turn of a kept conversation. Its id is unique within its session."""

    id: str
    session: str
    speaker: str
    text: str
    at: datetime
    summary: str | None = None
    """What the user's own `summarize` made of a long message."""
    dated: bool = True
    """False if it was imported without a time. Then `at` is that of the import, and it may be of any age."""

    @property
    def key(self) -> MessageKey:
        return self.session, self.id


@dataclass(frozen=True, slots=True)
class MessageHit(Message):
    score: float = field(kw_only=True)
    """Higher is a better match."""
    passage: str = field(kw_only=True)
    """The part of a long message that matches best, or all of a short one."""
    outdated: bool = field(kw_only=True)
    """It states something that has been corrected since."""


@dataclass(frozen=True, slots=True)
class Conversation:
    session: str
    title: str
    started_at: datetime
    last_at: datetime
    messages: int


@dataclass(frozen=True, slots=True)
class Proposal:
    """A wish to add (`after`), remove (`before`) or replace (both) a fact, named by its text."""

    before: str | None = None
    after: str | None = None
    reason: str | None = field(default=None, compare=False)
    """Why it was held back, if it was."""
    labels: Labels | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Edit:
    """What happened to one fact: added (`after`), removed (`before`) or replaced (both)."""

    fact_id: str
    before: str | None
    after: str | None
    reason: Reason | None = None
    """Why reflection made it."""
    labels: Labels | None = field(default=None, compare=False)
    """Those that the fact has afterwards."""

    @property
    def keeps_text(self) -> bool:
        """Only its tags, metadata or expiry changed."""
        return self.before == self.after

    @property
    def removes_text(self) -> bool:
        return self.before is not None and not self.keeps_text


@dataclass(frozen=True, slots=True)
class Change:
    """Edits that were made together and are undone together."""

    id: int
    at: datetime
    origin: Origin
    edits: tuple[Edit, ...]
    said: str | None = None
    undoes: int | None = None
    by: str | None = None
    """The role or agent that made it, or that the user was talking to. In a space, otherwise the user."""
    messages: int = 0
    """How many messages an import kept, or an undo brought back. Negative if it took them away."""
    part_of: int | None = None
    """The import whose messages it was learned from, and with which it is undone."""


@dataclass(frozen=True, slots=True)
class Usage:
    """What the chat model was asked for."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    is_estimate: bool = False
    """The server did not count some of them."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.is_estimate or other.is_estimate,
        )


@dataclass(frozen=True, slots=True)
class Revision:
    """Facts that reflection would replace by others, all together or not at all."""

    reason: Reason
    before: tuple[str, ...]
    after: tuple[str, ...] = ()
    because_of: tuple[str, ...] = ()
    """Facts that stay, and that repeat or outdate what goes."""


@dataclass(frozen=True, slots=True)
class Reflection:
    """What reflection proposes. Nothing has changed until it is approved."""

    revisions: tuple[Revision, ...] = ()
    questions: tuple[tuple[str, str], ...] = ()
    """Pairs of facts that contradict each other, with no date to tell which holds."""
    notes: tuple[str, ...] = ()
    """What was refused, and why."""
    usage: Usage = field(default=Usage(), compare=False)
    space: str | None = None

    def answered(self, holds: str) -> "Reflection":
        """With the questions settled in which this fact is the one that holds."""
        settled = [pair for pair in self.questions if holds in pair]
        more = (Revision("outdated", tuple(set(pair) - {holds}), (), (holds,)) for pair in settled)
        still_open = tuple(pair for pair in self.questions if pair not in settled)
        return replace(self, revisions=(*self.revisions, *more), questions=still_open)


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the store did. A failure is never an Outcome: it raises."""

    edits: tuple[Edit, ...] = ()
    known: tuple[str, ...] = ()
    """Facts that were already there."""
    notes: tuple[str, ...] = ()
    """What was left out, and why."""
    held: tuple[Proposal, ...] = ()
    """Changes that wait for the user's yes."""
    messages: int = 0
    """How many messages an import kept, or an undo brought back. Negative if it took them away."""
    usage: Usage = field(default=Usage(), compare=False)
    space: str | None = field(default=None, compare=False)
    """Where it was done, so that what is held is approved there too."""

    @property
    def status(self) -> Status:
        if self.edits or self.messages:
            return "saved"
        return "already known" if self.known else "nothing to save"

    def __add__(self, other: "Outcome") -> "Outcome":
        notes = tuple(dict.fromkeys(self.notes + other.notes))
        known = tuple(dict.fromkeys(self.known + other.known))
        held = tuple(dict.fromkeys(self.held + other.held))
        messages, usage = self.messages + other.messages, self.usage + other.usage
        return Outcome(self.edits + other.edits, known, notes, held, messages, usage, self.space or other.space)


@dataclass(frozen=True, slots=True)
class Imported(Outcome):
    """The outcome of an import, with its summary."""

    formats: dict[str, int] = field(default_factory=dict)
    """Each format that was recognised, with its number of files."""
    conversations: int = 0
    """How many are new, or have new messages."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Each reason for leaving something out, with how often."""


def notices(outcome: Outcome) -> list[str]:
    """What was refused and what waits, for a front door that cannot ask."""
    return [*outcome.notes, *map(_waiting, outcome.held)]


def _waiting(change: Proposal) -> str:
    what = "changed" if change.before and change.after else "removed" if change.before else "saved"
    texts = " to ".join(f'"{text}"' for text in (change.before, change.after) if text)
    return f"Not {what} without your yes: {texts}. {change.reason or ''}".strip()


@dataclass(frozen=True, slots=True)
class Erasure:
    """Everything that an erasure removes."""

    facts: tuple[str, ...] = ()
    earlier_versions: tuple[str, ...] = ()
    messages: tuple[str, ...] = ()
    """Kept messages and titles, and the user's words in the history and in the chat's input history."""
    files: tuple[Path, ...] = ()
    still_mentioned_in: tuple[str, ...] = ()
    """Other facts that repeat it. They stay unless they are erased too."""
    word_still_in: tuple[str, ...] = ()
    """What is near it but unsure, the likeliest first. These stay unless they are given as `include`."""
    backups: tuple[Path, ...] = ()
    """The user's own copies of the memory file, in its folder. They stay, and may hold it."""
    preview: str = ""
    """Stands for what goes. Given back to `erase`, it has exactly this erased, or nothing."""
    notes: tuple[str, ...] = ()
    """What else to know before agreeing."""


@dataclass(frozen=True, slots=True)
class MemoryInfo:
    """One user or space, in a list of all."""

    name: str
    facts: int = 0
    expired: int = 0
    """How many of the facts have expired."""
    conversations: int = 0
    changed_at: datetime | None = None
    error: str | None = None
    """Why it could not be counted."""


@dataclass(frozen=True, slots=True)
class Context:
    """What memory has for one message. As a string, it is the text."""

    text: str
    """What to put in the prompt. It is empty if there is nothing."""
    facts: tuple[Fact, ...]
    messages: tuple[MessageHit, ...]
    tokens: int
    """Of the text, estimated on the high side."""

    def __str__(self) -> str:
        return self.text


def fact_key(text: str) -> str:
    """Equal for two spellings of a fact that differ only in case, spacing or a closing full stop."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().replace("’", "'").split()).rstrip(".。 ") or text


def with_offset(when: datetime | None = None) -> datetime:
    """`when`, or now. A time without an offset is taken as local."""
    when = when or datetime.now()
    return when if when.tzinfo else when.astimezone()


Age = Literal["new", "late", "old", "undated"]
"""`late` waited for the end of its chat. `old` was queued or imported, so newer facts may have come since."""
NEXT_MESSAGE = "\n\u2029\n"
"""Joins messages that are read together, so that a paste in one does not swallow the next."""


class Line(NamedTuple):
    speaker: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Turn:
    said: str
    """The newest message, with secrets masked: the only source of new facts."""
    at: datetime
    earlier: tuple[Line, ...] = ()
    """The lines just before it, which say who "we" or "she" is."""
    age: Age = "new"
    by: str | None = None
    """The role that the user was talking to."""
    fact_filter: Callable[[str], bool] | None = None
    """Which facts may be written, if not all."""
    sources: tuple[MessageKey, ...] = ()
    """The messages that `said` is made of, if they are kept."""
    notes: tuple[str, ...] = ()
    """What the conversing agent took from it."""
    removed_before: int = 0
    """How many facts were removed, and changes held, earlier in this turn."""
    is_for_a_space: bool = False
    labels: Labels | None = None
    """For the facts that it writes."""

    @property
    def text(self) -> str:
        return "\n".join([*(line.text for line in self.earlier), self.said])

    def may_correct(self, fact: Fact) -> bool:
        """An imported or queued message corrects only older facts; without a date, only those of its own import."""
        is_older = self.age == "old" and fact.learned_at < self.at
        return self.age in ("new", "late") or fact.learned_at == self.at or is_older


Progress = Callable[[str], AbstractContextManager[Callable[[float], None]]]
"""Is given a label, and yields a function that takes each finished share of the work."""


def no_progress(label: str) -> AbstractContextManager[Callable[[float], None]]:
    """For work that is too quick to need a bar."""
    return nullcontext(lambda _: None)
