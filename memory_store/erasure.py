"""Removes a fact, or all of a user's memory, from every file that is kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ltm.memory_store import history
from ltm.memory_store.draft import Draft
from ltm.memory_store.errors import NotFoundError, StoreError
from ltm.memory_store.folder import Folder
from ltm.memory_store.input_history import InputHistory
from ltm.memory_store.journal import Journal
from ltm.memory_store.language.words import content, names, shared, topics
from ltm.memory_store.records import Change, Fact, fact_key, with_offset


@dataclass(frozen=True)
class Erasure:
    """Everything that an erasure removes."""

    facts: tuple[str, ...] = ()
    earlier_versions: tuple[str, ...] = ()
    messages: tuple[str, ...] = ()
    """The user's words in the history and in the chat's input history."""
    files: tuple[Path, ...] = ()
    still_mentioned_in: tuple[str, ...] = ()
    """Other facts that repeat it. They stay unless they are erased too."""


def plan(folder: Folder, id_or_text: str) -> Erasure:
    return folder.read(lambda journal, facts: _plan(folder, journal, facts, id_or_text))


def erase(folder: Folder, id_or_text: str) -> Erasure:
    def action(journal: Journal, facts: list[Fact]) -> Erasure:
        erasure = _plan(folder, journal, facts, id_or_text)
        # An ordinary removal first and the journal last: after a crash in between, erasing again finds what is left.
        draft = Draft(facts, journal, with_offset())
        for fact in facts:
            if fact.text in erasure.facts:
                draft.remove(fact)
        folder.commit(journal, draft, "command")
        typed = InputHistory(folder)
        if typed.path.exists():
            typed.write([entry for entry in typed.read() if entry not in erasure.messages])
        for path in erasure.files:
            path.unlink()
        journal.erase(erasure.facts + erasure.earlier_versions, erasure.messages)
        return erasure

    return folder.write(action)


def plan_all(folder: Folder) -> Erasure:
    kept = (folder.file, folder.database, folder.database.with_name("memory.db-journal"), InputHistory(folder).path)
    target = folder.file.resolve()
    leftovers = target.parent.glob(f".{target.name}.*.new")
    files = tuple(path for path in (*kept, *folder.copies_aside(), *leftovers) if path.exists())
    try:
        return Erasure(folder.read(lambda _, facts: tuple(fact.text for fact in facts)), files=files)
    except StoreError:  # a memory that cannot be read can still be erased
        return Erasure(files=files)


def erase_all(folder: Folder) -> Erasure:
    with folder.explained("erase"), folder.locked():
        facts = plan_all(folder).facts
        files = plan_all(folder).files  # again: reading may have made a database, or set one aside
        for path in files:
            path.write_bytes(b"") if path.is_symlink() else path.unlink(missing_ok=True)
        return Erasure(facts, files=files)


def _plan(folder: Folder, journal: Journal, facts: list[Fact], id_or_text: str) -> Erasure:
    changes = journal.changes()
    every_fact = [entry.after for _, entry in journal.entries() if entry.after]
    said = [*(change.said for change in changes), *(fact.source for fact in every_fact), *InputHistory(folder).read()]
    messages = [message for message in dict.fromkeys(said) if message]
    try:
        fact_id, text = history.find_ever(changes, facts, id_or_text)
    except NotFoundError:
        # Words that never became a fact may still be in a message.
        key = fact_key(id_or_text)
        holding = tuple(message for message in messages if key in fact_key(message))
        if not holding or any(key in fact_key(fact.text) for fact in every_fact):
            raise
        return Erasure(messages=holding, files=tuple(folder.copies_aside()))

    versions = _versions(changes, facts, fact_id, text)
    going = [fact.text for fact in facts if fact.text in versions and (fact.id == fact_id or fact.text == text)]
    staying = [fact.text for fact in facts if fact.text not in going]
    repeats = _repeats(versions, staying)
    present = {fact.text for fact in facts}
    past = dict.fromkeys(edit.before for change in changes for edit in change.edits if edit.before)
    earlier = [old for old in past if old not in present and (old in versions or _holds(old, text))]
    sources = {fact.source for fact in every_fact if fact.text in versions or fact.text in earlier}
    sources |= {change.said for change in changes if any(edit.before in versions for edit in change.edits)}
    return Erasure(
        facts=tuple(going),
        earlier_versions=tuple(earlier),
        messages=tuple(message for message in messages if message in sources or repeats(message)),
        files=tuple(folder.copies_aside()),
        still_mentioned_in=tuple(other for other in staying if _holds(other, text)),
    )


def _versions(changes: Sequence[Change], facts: Sequence[Fact], fact_id: str, text: str) -> list[str]:
    """The named text and what it replaced. Erasing an old address leaves the one that replaced it."""
    texts = list(
        dict.fromkeys(t for c in changes for e in c.edits if e.fact_id == fact_id for t in (e.before, e.after) if t)
    )
    if any(fact.id == fact_id and fact.text == text for fact in facts):
        return texts
    return texts[: texts.index(text) + 1]


def _holds(other: str, text: str) -> bool:
    numbers = {word for word in content(text) if len(word) >= 4 and any(map(str.isdigit, word)) and not _is_year(word)}
    return fact_key(text).removeprefix("user ") in fact_key(other) or bool(numbers & content(other))


def _is_year(word: str) -> bool:
    return len(word) == 4 and word.startswith(("19", "20"))


def _repeats(versions: list[str], staying: list[str]) -> Callable[[str], bool]:
    """Generous on purpose: a line of history lost costs little, and a trace left breaks the promise."""
    elsewhere = frozenset().union(*map(content, staying))
    marks = frozenset().union(
        *(content(" ".join(names(text))) | {w for w in content(text) if not w.isalpha()} for text in versions)
    )

    def repeats(message: str) -> bool:
        said = content(message)
        if (marks - elsewhere) & said or any(fact_key(text) in fact_key(message) for text in versions):
            return True
        return any(
            own and 2 * len(shared(own, said)) >= len(own)
            for own in (topics(text) - elsewhere or topics(text) for text in versions)
        )

    return repeats
