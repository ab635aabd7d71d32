"""An import from end to end. It reads the files once to check and count them, and once more to keep the messages."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.records import Imported, Message, Progress, no_progress, with_offset
from ltm.memory_store.store import Store
from ltm.memory_store.transfer.finding import File, Upload, files_in
from ltm.memory_store.transfer.items import Chat, Skipped
from ltm.memory_store.transfer.merge import merge_facts
from ltm.memory_store.transfer.merge_messages import MessageMerge
from ltm.memory_store.transfer.reading import Reading, refusal
from ltm.memory_store.transfer.tally import Tally

_SLOW_TO_READ_BYTES, _SLOW_TO_KEEP_CHARS = 5_000_000, 300_000


class Done(NamedTuple):
    summary: Imported
    change_id: int | None
    to_learn: list[Message]
    """The user's messages that no facts have been learned from, if those were asked for."""


def import_files(
    store: Store,
    paths: Sequence[Path | Upload],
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
        messages, past = found.messages, found.made_safe()
        has_more = bool(messages.messages or (learn and store.conversations.not_learned(messages.of_the_user)))
        times = (path.saved_at if isinstance(path, Upload) else files.last_changed(path) for path in paths)
        saved_at = with_offset(datetime.fromtimestamp(max(times)))
        merged = merge_facts(store, found.facts, past, saved_at, dry_run=dry_run, is_a_change=has_more)
        if messages.messages and not dry_run:
            messages = MessageMerge(
                store.storage, change_id=merged.change_id, summarized=summarized, lists_the_users=learn
            )
            _keep_messages(reading, messages, progress, found.messages.chars)
    found.skipped.update(merged.skipped + messages.skipped)
    to_learn = store.conversations.not_learned(messages.of_the_user) if learn and not dry_run else []
    return Done(found.summary(merged.outcome, messages, reading.formats), merged.change_id, to_learn)


def _files(path: Path | Upload, opened: ExitStack, is_among_others: bool) -> list[File | Skipped]:
    try:
        found = list(islice(files_in(path, opened, is_among_others), limits.IMPORTED_FILES + 1))
        if len(found) > limits.IMPORTED_FILES:
            raise InvalidInputError(f"it holds more files than the limit of {limits.IMPORTED_FILES:,}.")
    except (InvalidInputError, OSError) as error:
        raise refusal(getattr(error, "filename", None) or path, error) from None
    return found


def _check(store: Store, reading: Reading, progress: Progress, learn: bool) -> Tally:
    found = Tally(MessageMerge(store.storage, lists_the_users=learn), store.storage.owner.is_space)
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
