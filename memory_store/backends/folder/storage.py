"""One user's folder: the lock, the memory file and its journal, kept in agreement.

A write has three steps: the new file is written under a name that holds the change's number, the journal commits the
change, and the file is renamed into place. So a leftover of the newest change means that the rename never happened and
the change is taken back, and any other difference between file and journal is a hand edit.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ltm.memory_store import files
from ltm.memory_store.backends.base import LOCK_SECONDS, Storage
from ltm.memory_store.backends.dump import Dump
from ltm.memory_store.backends.folder.sqlite import is_damage, open_journal, peek_at_journal
from ltm.memory_store.backends.folder.user_files import FileLease, FolderFiles, InputFile, holds_a_memory
from ltm.memory_store.backends.folder.vectors import VectorFile
from ltm.memory_store.errors import StoreError
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.facts.labels import has_labels
from ltm.memory_store.owners import DEFAULT_USER, Owner
from ltm.memory_store.records import Change, Fact, with_offset

if TYPE_CHECKING:
    from filelock import FileLock

_ATTEMPTS = 5
_REMOVALS_NAMED = 10
T = TypeVar("T")


class _Snapshot(NamedTuple):
    data: bytes
    revision: bytes
    is_ours: bool = False
    """The data is as we write it, so that new facts can be added to its end."""


class _EditedMeanwhileError(Exception):
    """An editor, which takes no lock, saved the file during a write."""


class FolderStorage(Storage):
    def __init__(
        self, home: Path, owner: Owner, home_flag: str = "", *, read_only: bool, notify: Callable[[str], None]
    ) -> None:
        super().__init__(owner, read_only=read_only)
        self.files = own = FolderFiles(home, self.owner)
        self.path, self.file, self.database = own.folder, own.memory_file, own.folder / "memory.db"
        self.location, self._name_file = str(self.file), own.name_file
        self.vectors = VectorFile(self, self.path / "index.db")
        self.queue_lease, self.input_log = FileLease(home, self.owner), InputFile(own.input_history)
        self._notify, self._undo = notify, f"ltm undo{home_flag}{self.owner.flag}"
        self._notices: list[str] = []
        self._depth = 0
        self._file_lock: FileLock | None = None
        self._snapshot = _Snapshot(b"", b"")
        self._stamp: object = None

    def facts(self) -> list[Fact]:
        """Takes no file lock while file and journal agree, so that a reader seldom waits for another process."""
        with self._held():
            stamp = files.stamp(self.file, self.database)
            if stamp is None and not self._facts and self._is_missing():  # as for a new reader of a space
                return self._facts
            if stamp is None or stamp != self._stamp:
                if not self._peek_at_facts():
                    self.read(lambda *_: None)
                self._stamp = stamp
            return self._facts

    def exists(self) -> bool:
        with self._explained("read"):
            return holds_a_memory(self.path)

    def peek(self, action: Callable[[Journal], T]) -> T:
        with suppress(sqlite3.Error), peek_at_journal(self.database) as journal:
            return action(journal)
        return self.read(lambda journal, _: action(journal))

    def read(self, action: Callable[[Journal, list[Fact]], T]) -> T:
        """Works without writing where it must, as on a full disk."""
        if not self.read_only and (os.path.lexists(self.file) or os.path.lexists(self.database)):
            try:
                return self._run(action)
            except (OSError, sqlite3.OperationalError):
                pass
        with self._held(), self._explained("read"):
            try:
                return self._run_on_copy(action, self.database)
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                return self._run_on_copy(action, self.path / "no database")

    def write(self, action: Callable[[Journal, list[Fact]], T], *, slow: bool = False) -> T:
        with self._explained("write"):
            result = self._run(action)
        files.sync_folder(self.path)  # SQLite commits by deleting its journal, which a power cut could bring back
        return result

    def _save(self, journal: Journal, draft: Draft, facts: list[Fact], change: Change, past: Sequence[Change]) -> None:
        kept = len(self._facts) if draft.only_appends and self._snapshot.is_ours else 0
        data = (self._snapshot.data if kept else b"") + pipe_format.render(fact.text for fact in facts[kept:]).encode()
        self._require_room_for(len(data))
        target = self._writable_target()
        staged = target.with_name(f".{target.name}.{change.id}.new")
        try:
            files.write_durably(staged, data)
            if draft.is_a_change or past:
                journal.record(change, draft.entries, past, draft.sources)
            if files.read_bytes(self.file, missing_ok=True) != self._snapshot.data:
                raise _EditedMeanwhileError
            files.replace(staged, target)
        except BaseException:
            self._settle_unfinished_write(journal)
            raise
        files.sync_folder(target.parent)
        self._keep(_Snapshot(data, journal.revision(), is_ours=True), facts)

    def restore(self, journal: Journal, dump: Dump, facts: list[Fact]) -> None:
        """The file comes first: after a crash, its facts are there, and a second run adds their history."""
        target = self._writable_target()
        staged = target.with_name(f".{target.name}.moved.new")
        files.write_durably(staged, pipe_format.render(fact.text for fact in facts).encode())
        files.replace(staged, target)
        files.sync_folder(target.parent)
        self.queue_lease.mark_waiting(bool(dump.rows["jobs"]))
        journal.tables.replace(dump)

    @contextmanager
    def locked(self, seconds: float = LOCK_SECONDS) -> Iterator[None]:
        with self._explained("write"), self._locked(seconds):
            yield

    @contextmanager
    def _locked(self, seconds: float = LOCK_SECONDS) -> Iterator[None]:
        from filelock import FileLock, Timeout  # it takes longer to import than a listing takes

        self.require_writable()
        with self._held():
            files.make_private_folder(self.path)
            # Kept only while it is held: filelock refuses one that a forked process has inherited.
            outer = self._file_lock
            lock = outer or FileLock(self.path / ".lock", mode=0o600)
            try:
                lock.acquire(seconds, poll_interval=0.005)
            except Timeout:
                raise StoreError(f"Another process has held the lock on {self.file} for {seconds} s.") from None
            try:
                self._file_lock = lock
                yield
            finally:
                self._file_lock = outer
                lock.release()

    def wipe(self) -> None:
        self._writable_target()
        for path in self.files.owned():
            path.write_bytes(b"") if path.is_symlink() else path.unlink(missing_ok=True)
        self.queue_lease.mark_waiting(False)
        locks = [self.path / ".learning.lock", self.path / ".lock"]
        if self.owner != Owner(DEFAULT_USER) and set(self.path.iterdir()) <= set(locks):  # its name tells whose it was
            with suppress(OSError):  # Windows keeps a lock that is held, and another process may be writing again
                for lock in locks:
                    lock.unlink(missing_ok=True)
                self.path.rmdir()

    def _is_missing(self) -> bool:
        """Surely so, and not merely unreadable."""
        for path in (self.file, self.database):
            try:
                path.lstat()
            except FileNotFoundError:
                continue
            except OSError:
                pass
            return False
        return True

    def _writable_target(self) -> Path:
        """A link to a synced folder stays a link. A rename would replace a read-only file without asking."""
        target = self.file.resolve()
        if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise StoreError(f"{target} is read-only. Make it writable to change memory. Memory is as it was.")
        return target

    @contextmanager
    def _held(self) -> Iterator[None]:
        """The threads' lock. Notices wait until it is free, since whoever gets them may use the memory."""
        self._thread_lock.acquire()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            due, self._notices = ([], self._notices) if self._depth else (self._notices, [])
            self._thread_lock.release()
            for notice in due:
                self._notify(notice)

    def _run(self, action: Callable[[Journal, list[Fact]], T]) -> T:
        with self._locked():
            if self._name_file and files.read_bytes(self._name_file, missing_ok=True) != self.owner.name.encode():
                files.write_durably(self._name_file, self.owner.name.encode())
            for _ in range(_ATTEMPTS):
                data = files.read_bytes(self.file, missing_ok=True)
                if data != self._snapshot.data:
                    pipe_format.read(data, self.file)  # refuse an unreadable file before touching anything
                try:
                    with open_journal(self.database) as journal:
                        self._settle_unfinished_write(journal)
                        return action(journal, self._current_facts(journal, data, self._notices.append))
                except _EditedMeanwhileError:
                    continue
                except sqlite3.DatabaseError as error:
                    if not is_damage(error):
                        raise
                    self._set_database_aside()
        raise StoreError(f"{self.file} keeps changing while it is being written. Nothing was saved.")

    def _run_on_copy(self, action: Callable[[Journal, list[Fact]], T], database: Path) -> T:
        data = files.read_bytes(self.file, missing_ok=True)
        with open_journal(database, scratch_copy=True) as journal:
            return action(journal, self._current_facts(journal, data, lambda _: None))

    def _current_facts(self, journal: Journal, data: bytes, notify: Callable[[str], None]) -> list[Fact]:
        """The file is the truth: whatever differs in the journal is recorded as a hand edit."""
        if (data, journal.revision()) == self._snapshot[:2]:
            return self._facts
        texts = pipe_format.read(data, self.file)
        recorded = journal.current_facts()
        facts = _in_order(recorded, texts)
        if facts is None:
            last_id = journal.last_change_id()
            draft = Draft(recorded, journal, self._edited_at())
            facts = draft.match_file(texts)
            journal.record(Change(last_id + 1, draft.at, "hand edit" if last_id else "found", ()), draft.entries)
            _announce_losses(draft, recorded, last_id + 1, self._undo, notify)
        self._keep(_Snapshot(data, journal.revision()), facts)
        return facts

    def _peek_at_facts(self) -> bool:
        """Whether the snapshot could be brought up to date without the lock."""
        with suppress(sqlite3.Error), peek_at_journal(self.database) as journal:
            data, revision = files.read_bytes(self.file, missing_ok=True), journal.revision()
            if (data, revision) == self._snapshot[:2]:
                return True
            facts = _in_order(journal.current_facts(), pipe_format.read(data, self.file))
            if facts is not None:
                self._keep(_Snapshot(data, revision), facts)
                return True
        return False

    def _keep(self, snapshot: _Snapshot, facts: list[Fact]) -> None:
        self._snapshot, self._facts, self._lookup, self._stamp = snapshot, facts, None, None

    def _edited_at(self) -> datetime:
        return with_offset(datetime.fromtimestamp(self.file.stat().st_mtime) if self.file.exists() else None)

    def _settle_unfinished_write(self, journal: Journal) -> None:
        target = self.file.resolve()
        prefix = f".{target.name}."
        for path in target.parent.iterdir():
            if path.name.startswith(prefix) and path.suffix == ".new":
                if path.stem.removeprefix(prefix) == str(last_id := journal.last_change_id()):
                    journal.discard(last_id)
                path.unlink()

    def _set_database_aside(self) -> None:
        aside = self.database.with_name(f"memory.db.damaged-{datetime.now():%Y%m%d-%H%M%S-%f}")
        self.database.rename(aside)
        self.database.with_name("memory.db-journal").unlink(missing_ok=True)
        self._notices.append(
            f"The database of history, pins and conversations was damaged and is kept as {aside}. "
            f"Every fact is safe in {self.file}, but has lost its tags, metadata and expiry."
        )

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            reason = getattr(error, "strerror", None) or error
            raise StoreError(f"Cannot {verb} {self.file}: {reason}. Memory is as it was.") from error


def _in_order(facts: list[Fact], texts: list[str]) -> list[Fact] | None:
    """The journal's facts in the file's order, or None if the two disagree."""
    by_text = {fact.text: fact for fact in facts}
    return [by_text[text] for text in texts] if len(facts) == len(texts) and by_text.keys() == set(texts) else None


def _announce_losses(
    draft: Draft, before: list[Fact], change_id: int, undo: str, notify: Callable[[str], None]
) -> None:
    """An editor that saves a stale copy drops facts that its user never saw."""
    losses = [entry.edit for entry in draft.entries if entry.before is not None]
    labelled = {fact.id for fact in before if has_labels(fact)} if losses else set()
    for edit in losses[:_REMOVALS_NAMED]:
        what = f'changed "{edit.before}" to "{edit.after}"' if edit.after else f'removed "{edit.before}"'
        what += ", with its tags, metadata and expiry" * (edit.fact_id in labelled and not edit.after)
        notify(f"A hand edit {what}. To get it back: {undo} {edit.fact_id}")
    if len(losses) > _REMOVALS_NAMED:
        notify(f"That edit removed or changed {len(losses)} facts in all. To reverse it: {undo} {change_id}")
