"""An import from end to end. It reads the files once to check and count them, and once more to keep the messages."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.language.secrets import MASK, mask_secrets
from ltm.memory_store.records import Change, Fact, Imported, Message, Outcome, Progress, no_progress, with_offset
from ltm.memory_store.store import Store
from ltm.memory_store.transfer.finding import File, files_in
from ltm.memory_store.transfer.items import FILLER, Chat, Item, Note, Past, Skipped
from ltm.memory_store.transfer.merge import merge_facts
from ltm.memory_store.transfer.merge_messages import MessageMerge
from ltm.memory_store.transfer.reading import Reading, refusal

_EXAMPLES, _EXAMPLE_CHARS = 5, 100
_EXAMPLES_OF_FILLER = 100  # a model judged these, so the user must be able to check them
_SLOW_TO_READ_BYTES, _SLOW_TO_KEEP_CHARS = 5_000_000, 300_000


class Done(NamedTuple):
    summary: Imported
    change_id: int | None
    to_learn: list[Message]
    """The user's messages that no facts have been learned from, if those were asked for."""


@dataclass
class _Found:
    """All that a first reading finds, except the messages themselves."""

    messages: MessageMerge
    is_for_a_space: bool
    facts: list[Fact] = field(default_factory=list)
    past: list[Past] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    noted: Counter[str] = field(default_factory=Counter)
    examples: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def take(self, item: Item) -> None:
        if isinstance(item, Fact):
            self.facts.append(item)
        elif isinstance(item, Past):
            self.past.append(item)
        elif isinstance(item, Chat) and self.is_for_a_space:
            self.skipped["conversations, which a space does not hold"] += 1
        elif isinstance(item, Chat):
            self.messages.add(item)
        elif isinstance(item, Skipped):
            self.skipped[item.reason] += item.times
            self._keep_example(item.reason, item.example)
        elif isinstance(item, Note):
            self.noted[item.text] += 1
            self._keep_example(item.text, item.example)

    def _keep_example(self, key: str, example: str) -> None:
        if example.strip() and len(self.examples[key]) < (_EXAMPLES_OF_FILLER if key == FILLER else _EXAMPLES):
            self.examples[key].append(example)

    def line(self, opening: str, key: str, times: int) -> str:
        shown = (" ".join(mask_secrets(each[: 10 * _EXAMPLE_CHARS]).split()) for each in self.examples[key])
        quoted = [f'"{each[:_EXAMPLE_CHARS]}{"…" * (len(each) > _EXAMPLE_CHARS)}"' for each in shown]
        listed = f" ({', '.join(quoted)}{', …' * (times > len(quoted))})" if quoted else ""
        return f"{opening}: {times:,}{listed}."


def import_files(
    store: Store,
    paths: Sequence[Path],
    progress: Progress,
    summarized: Callable[[Message], Message],
    *,
    dry_run: bool,
    encoding: str | None,
    learn: bool,
    from_user: str | None,
) -> Done:
    if not dry_run:
        store.storage.require_writable()
    with ExitStack() as opened:
        reading = Reading([each for path in paths for each in _files(path, opened, len(paths) > 1)], encoding)
        found = _check(store, reading, progress, learn)
        try:
            if reading.choose_account(store.author or store.storage.owner.name, from_user):
                found = _check(store, reading, progress, learn)
            if not reading.formats:
                raise InvalidInputError("it holds no file that ltm reads, such as .md, .txt, .csv or .json.")
        except InvalidInputError as error:
            raise refusal(", ".join(map(str, paths)), error) from None
        messages, past = found.messages, _made_safe(found)
        has_more = bool(messages.messages or store.conversations.not_learned(messages.of_the_user))
        saved_at = with_offset(datetime.fromtimestamp(max(path.stat().st_mtime for path in paths)))
        merged = merge_facts(store, found.facts, past, saved_at, dry_run=dry_run, is_a_change=has_more)
        if messages.messages and not dry_run:
            messages = MessageMerge(
                store.storage, change_id=merged.change_id, summarized=summarized, lists_the_users=learn
            )
            _keep_messages(reading, messages, progress, found.messages.chars)
    found.skipped.update(merged.skipped + messages.skipped)
    to_learn = [] if dry_run else store.conversations.not_learned(messages.of_the_user)
    return Done(_summary(found, merged.outcome, messages, reading), merged.change_id, to_learn)


def _files(path: Path, opened: ExitStack, is_among_others: bool) -> list[File | Skipped]:
    try:
        found = list(islice(files_in(path, opened, is_among_others), limits.IMPORTED_FILES + 1))
        if len(found) > limits.IMPORTED_FILES:
            raise InvalidInputError(f"it holds more files than the limit of {limits.IMPORTED_FILES:,}.")
    except (InvalidInputError, OSError) as error:
        raise refusal(getattr(error, "filename", None) or path, error) from None
    return found


def _check(store: Store, reading: Reading, progress: Progress, learn: bool) -> _Found:
    found = _Found(MessageMerge(store.storage, lists_the_users=learn), store.storage.owner.is_space)
    with (progress if reading.size > _SLOW_TO_READ_BYTES else no_progress)("Reading") as advance:
        for item in reading.items(advance):
            found.take(item)
        found.messages.flush()
    return found


def _keep_messages(reading: Reading, messages: MessageMerge, progress: Progress, chars: int) -> None:
    with (progress if chars > _SLOW_TO_KEEP_CHARS else no_progress)("Keeping conversations") as advance:
        for chat in (item for item in reading.items(lambda _: None) if isinstance(item, Chat)):
            before = messages.chars
            messages.add(chat)
            advance((messages.chars - before) / chars)
        messages.flush()


def _made_safe(found: _Found) -> Past:
    """Masks the user's words. Every reader of a space can export it, so it gets none, and no forgotten facts."""
    history: list[Change] = []
    for part in found.past:  # each export numbers its changes from 1
        base = max((change.id for change in history), default=0)
        history += (replace(c, id=c.id + base, undoes=c.undoes and c.undoes + base) for c in part.history)
    is_of_a_space = bool(found.past) and all(part.is_of_a_space for part in found.past)
    if found.is_for_a_space and not is_of_a_space:
        bare = [replace(fact, source=None, replaces=None) for fact in found.facts]
        if history or bare != found.facts:
            found.take(Note("A space takes only the facts, so history and sources were left out"))
        found.facts, history = bare, []
    found.facts = [replace(fact, source=fact.source and mask_secrets(fact.source)) for fact in found.facts]
    history = [replace(change, said=change.said and mask_secrets(change.said)) for change in history]
    return Past(history, {name: pinned for part in found.past for name, pinned in part.pins.items()}, is_of_a_space)


def _summary(found: _Found, outcome: Outcome, messages: MessageMerge, reading: Reading) -> Imported:
    skipped = +found.skipped
    notes = [found.line(f"Skipped, as {reason}", reason, times) for reason, times in skipped.items()]
    notes += (
        found.line(text, text, times) if found.examples[text] else f"{text}." for text, times in found.noted.items()
    )
    # Like `add`, an import is the user's own command; but they may not know what another tool kept.
    masked = (mask_secrets(edit.after or "") for edit in outcome.edits)
    notes += (f'This seems to hold a secret, which erase can remove: "{each}"' for each in masked if MASK in each)
    return Imported(
        outcome.edits,
        outcome.known,
        (*outcome.notes, *notes),
        messages=messages.messages,
        space=outcome.space,
        formats=dict(reading.formats),
        conversations=messages.conversations,
        skipped=dict(skipped),
    )
