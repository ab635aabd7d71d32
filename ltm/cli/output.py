"""How facts, changes and outcomes read in a terminal. The commands and the chat share it."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from ltm.memory_store.facts.labels import joined_tags
from ltm.memory_store.records import (
    Change,
    Conversation,
    Edit,
    Fact,
    FactHit,
    Labels,
    Message,
    MessageHit,
    Outcome,
    Revision,
)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ANSI = {"dim": "2", "green": "32", "red": "31", "yellow": "33", "bold": "1"}
_QUOTE_CHARS = 300
_NO_LABELS = "  (no tags, metadata or expiry)"
_ORIGINS = {"turn": "you said", "command": "by command", "found": "found in the file"}


class Row(NamedTuple):
    text: str
    style: str = ""


def inert(text: str) -> str:
    """Text that cannot move the cursor, retitle the window or turn a line around."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def print_rows(rows: Iterable[Row], *, aside: bool = False) -> None:
    stream = sys.stderr if aside else sys.stdout
    coloured = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for text, style in rows:
        print(f"\x1b[{_ANSI[style]}m{inert(text)}\x1b[0m" if coloured and style else inert(text), file=stream)
    stream.flush()


def warn(message: str) -> None:
    print_rows([Row(f"ltm: {message}", "yellow")], aside=True)


def fact_rows(facts: Sequence[Fact]) -> list[Row]:
    return [Row(f"{fact.id}  {described(fact, with_space=False)}", "dim" * fact.has_expired()) for fact in facts]


def described(fact: Fact, *, with_space: bool = True) -> str:
    place = f"  (in {fact.space})" if fact.space and with_space else ""
    return one_line(fact.text + place) + _labels(Labels(fact.tags, fact.metadata, fact.expires))


def _labels(labels: Labels | None, if_none: str = "") -> str:
    if labels is None:
        return if_none
    is_past = labels.expires and labels.expires < date.today()
    parts = [
        f"[{', '.join(joined_tags([tag]) for tag in labels.tags)}]" if labels.tags else "",
        quoted(json.dumps(labels.metadata, ensure_ascii=False)) if labels.metadata else "",
        f"({'expired after' if is_past else 'until'} {labels.expires})" if labels.expires else "",
    ]
    return "".join(f"  {part}" for part in parts if part)


def fact_hit_rows(hits: Sequence[FactHit]) -> list[Row]:
    return [Row(f"{hit.id}  {hit.score:4.2f}  {hit.learned_at:%Y-%m-%d}  {described(hit)}") for hit in hits]


def message_hit_rows(hits: Sequence[MessageHit]) -> Iterator[Row]:
    for hit in hits:
        corrected = "  (corrected since)" if hit.outdated else ""
        yield Row(one_line(f"{hit.at:%Y-%m-%d %H:%M}  {hit.speaker}, in {hit.session}{corrected}"), "dim")
        yield Row(f"  {one_line(hit.passage)}")


def message_rows(messages: Sequence[Message]) -> Iterator[Row]:
    for message in messages:
        yield Row(one_line(f"{message.at:%Y-%m-%d %H:%M}  {message.speaker}"), "bold")
        yield from (Row(f"  {line}") for line in message.text.splitlines())


def conversation_rows(conversations: Sequence[Conversation]) -> list[Row]:
    return [
        Row(
            one_line(
                f"{each.session}  {each.last_at:%Y-%m-%d %H:%M}  {counted(each.messages, 'message'):>12}  {each.title}"
            )
        )
        for each in conversations
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def outcome_rows(outcome: Outcome, *, quiet: bool = False) -> Iterator[Row]:
    """With `quiet`, as beside a chat: dim, and silent when there is nothing to tell."""
    if outcome.messages:
        yield Row(f"{'kept' if outcome.messages > 0 else 'removed'} {counted(abs(outcome.messages), 'message')}")
    for edit in outcome.edits:
        before, after = one_line(edit.before or ""), one_line(edit.after or "")
        what = (
            f"updated: {after}{_labels(edit.labels, _NO_LABELS)}"
            if edit.keeps_text
            else f"updated: {before} → {after}"
            if before and after
            else f"saved: {after}"
            if after
            else f"forgotten: {before}"
        )
        yield Row(f"· {what}", "dim") if quiet else Row(what)
    yield from (Row(f"{'· ' * quiet}already known: {one_line(text)}", "dim") for text in outcome.known)
    yield from (Row(f"{'· ' * quiet}{note}", "yellow") for note in outcome.notes)
    if outcome.held:
        what = "remove or change" if all(held.before for held in outcome.held) else "add, remove or change"
        yield Row(f"This would {what} {counted(len(outcome.held), 'fact')}, so it needs your yes:", "yellow")
        for reason in dict.fromkeys(held.reason for held in outcome.held):
            edits = (
                Edit("", held.before, held.after, labels=held.labels) for held in outcome.held if held.reason == reason
            )
            yield from (row for edit in edits for row in _diff(edit))
            yield from [Row(f"    {reason}", "yellow")] if reason else []
    elif outcome.status == "nothing to save" and not quiet:
        yield Row(outcome.status)


def change_rows(changes: Sequence[Change], *, in_a_space: bool = False) -> Iterator[Row]:
    for change in changes:
        cause = _ORIGINS.get(change.origin, change.origin)
        if change.origin == "turn" and in_a_space:
            cause = "learned from a message"
        elif change.origin == "turn":
            cause = f'{cause}: "{quoted(change.said)}"' if change.said else "from your words, since erased"
        if change.by and change.origin == "role":
            cause = f"by the role {change.by}"
        elif change.by:
            cause = one_line(f"{'' if in_a_space else 'with '}{change.by}, {cause}")
        yield Row(
            f"#{change.id}  {change.at:%Y-%m-%d %H:%M}  {cause}{f' of #{change.undoes}' if change.undoes else ''}",
            "bold",
        )
        yield from (row for edit in change.edits for row in _diff(edit))
        if change.messages:
            sign, style = ("+", "green") if change.messages > 0 else ("-", "red")
            yield Row(f"  {sign} {counted(abs(change.messages), 'message')}", style)


def revision_rows(revisions: Sequence[Revision]) -> Iterator[Row]:
    for revision in revisions:
        yield Row(revision.reason, "bold")
        yield from (row for text in revision.before for row in _diff(Edit("", text, None)))
        yield from (row for text in revision.after for row in _diff(Edit("", None, text)))
        yield from (Row(f"    {one_line(text)}", "dim") for text in revision.because_of)


def _diff(edit: Edit) -> Iterator[Row]:
    why = f"  ({edit.reason})" if edit.reason else ""
    if edit.keeps_text:
        yield Row(f"  ~ {one_line(edit.after or '')}  [{edit.fact_id}]{_labels(edit.labels, _NO_LABELS)}", "yellow")
        return
    named = f"  [{edit.fact_id}]" if edit.fact_id else ""
    if edit.before:
        yield Row(f"  - {one_line(edit.before)}{named}{why}", "red")
    if edit.after:
        yield Row(f"  + {one_line(edit.after)}{named}{_labels(edit.labels)}{why}", "green")


def one_line(text: str) -> str:
    return re.sub(r"\r\n|\r|\n", " ⏎ ", text)


def quoted(text: str) -> str:
    return one_line(
        text if len(text) <= _QUOTE_CHARS else f"{text[: _QUOTE_CHARS // 2]} … {text[-_QUOTE_CHARS // 2 :]}"
    )
