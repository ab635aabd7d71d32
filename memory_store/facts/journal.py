"""One user's ids, dates, sources and history, in either kind of database.

It is a log of edits. A fact's present state is its newest edit, so taking a change back is deleting its rows.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from typing import Any, NamedTuple

from ltm.memory_store.backends.dump import Tables
from ltm.memory_store.backends.sql import NO_END, DamagedRowError, Db, new_revision, stored_time
from ltm.memory_store.facts.labels import has_labels, labelled, labels_of
from ltm.memory_store.messages.queue_table import QueueTable
from ltm.memory_store.messages.responses_table import ResponsesTable
from ltm.memory_store.messages.table import MessageTable
from ltm.memory_store.records import Change, Edit, Fact, Labels, MessageKey, Origin, Reason, with_offset

_FACT = "fact_id, after, learned_at, source, replaces, tags, metadata, expires"


class Entry(NamedTuple):
    """An edit with what is needed to reverse it."""

    fact_id: str
    before: str | None
    after: Fact | None
    position: int | None = None
    reason: Reason | None = None

    @property
    def edit(self) -> Edit:
        labels = labels_of(self.after) if self.after and has_labels(self.after) else None
        return Edit(self.fact_id, self.before, self.after.text if self.after else None, self.reason, labels)


class PastText(NamedTuple):
    """A text that a fact once had, and how it went."""

    fact_id: str
    text: str
    source: str | None
    at: datetime
    origin: Origin
    said: str | None


class Quote(NamedTuple):
    """The user's words, as history holds them."""

    text: str
    at: datetime
    change_id: int | None
    """None for the source of a fact that came without its history."""
    fact_ids: frozenset[str]
    about: frozenset[str]
    """The texts that these words wrote, or removed with nothing in their place."""
    sources: tuple[MessageKey, ...] | None
    """The messages that they were said in. None if that was not recorded."""


class Forgotten(NamedTuple):
    """A fact that is gone, as it last stood."""

    fact: Fact
    at: datetime
    position: int | None


class Erased(NamedTuple):
    """All that is kept of an erased text: from which change up to which a fact had it."""

    fact_id: str
    first_change: int
    last_change: int
    at: datetime


class Journal:
    def __init__(self, db: Db) -> None:
        self._db = db
        self.messages = MessageTable(db)
        self.jobs = QueueTable(db)
        self.responses = ResponsesTable(db)
        self.tables = Tables(db)

    def revision(self) -> bytes:
        """Differs after every write, so that a reader knows whether what it holds is current."""
        row = self._db.execute("SELECT revision FROM state").fetchone()
        return bytes(row[0]) if row else b""

    def last_change_id(self) -> int:
        """A number is never given twice, also after its change was erased."""
        return int(self._db.execute("SELECT coalesce(max(last_change), 0) FROM state").fetchone()[0])

    def current_facts(self) -> list[Fact]:
        newest = "SELECT max(id) FROM edits GROUP BY fact_id"
        rows = self._db.execute(f"SELECT {_FACT} FROM edits WHERE id IN ({newest}) AND after IS NOT NULL ORDER BY id")
        return [_fact(*row) for row in rows]

    def removed_facts(self) -> dict[str, str]:
        """The last text of each fact that is gone, with its id."""
        newest = "SELECT max(id) FROM edits GROUP BY fact_id"
        return dict(self._db.execute(f"SELECT before, fact_id FROM edits WHERE id IN ({newest}) AND after IS NULL"))

    def forgotten(self) -> list[Forgotten]:
        """The one that went last comes first."""
        rows = self._db.execute(
            f"""
            SELECT at, place, {_FACT} FROM edits JOIN (
                SELECT gone.id AS removal, at, gone.position AS place, (
                    SELECT max(id) FROM edits held WHERE held.fact_id = gone.fact_id AND held.after = gone.before
                ) AS last_held
                FROM edits gone JOIN changes ON changes.id = gone.change_id
                WHERE gone.id IN (SELECT max(id) FROM edits GROUP BY fact_id) AND gone.after IS NULL
            ) removals ON edits.id = last_held ORDER BY removal DESC
            """
        )
        return [Forgotten(_fact(*fact), stored_time(at), position) for at, position, *fact in rows]

    def past_texts(self) -> list[PastText]:
        """Every removal and replacement, oldest first, also if undone.

        Not where reflection only moved words, or where an addition was taken back.
        """
        rows = self._db.execute(
            """
            SELECT fact_id, before, at, origin, said,
                (SELECT source FROM edits made WHERE made.fact_id = edits.fact_id AND made.after = edits.before
                    ORDER BY made.id LIMIT 1)
            FROM edits JOIN changes ON changes.id = change_id
            WHERE before IS NOT NULL AND before != coalesce(after, '')
                AND coalesce(reason, '') NOT IN ('duplicate', 'split')
                AND (origin != 'undo' OR after IS NOT NULL)
                AND NOT EXISTS (SELECT 1 FROM changes undone WHERE undone.id = changes.undoes AND origin = 'reflection')
            ORDER BY edits.id
            """
        )
        return [PastText(id_, text, source, stored_time(at), *cause) for id_, text, at, *cause, source in rows]

    def pins(self) -> dict[str, bool]:
        """The facts that the user has pinned (True) or unpinned (False), by id."""
        rows = self._db.execute("SELECT fact_id, pinned FROM pins ORDER BY rowid")
        return {fact_id: bool(pinned) for fact_id, pinned in rows}

    def set_pins(self, pins: Mapping[str, bool]) -> None:
        with self._writing():
            self._db.executemany("DELETE FROM pins WHERE fact_id = ?", [(fact_id,) for fact_id in pins])
            self._db.executemany("INSERT INTO pins (fact_id, pinned) VALUES (?, ?)", pins.items())

    def mark_outdated(self, messages: Iterable[MessageKey]) -> None:
        """As a write of the journal, so that every reader judges its messages anew."""
        with self._writing():
            self.messages.hide(dict.fromkeys(messages, "outdated"))

    def knows(self, fact_id: str) -> bool:
        return self._db.execute("SELECT 1 FROM edits WHERE fact_id = ?", (fact_id,)).fetchone() is not None

    def has_held(self, text: str) -> bool:
        return self._db.execute("SELECT 1 FROM edits WHERE before = ? LIMIT 1", (text,)).fetchone() is not None

    def fact_before(self, fact_id: str, change_id: int) -> Fact | None:
        """The fact as it last stood before that change."""
        row = self._db.execute(
            f"SELECT {_FACT} FROM edits WHERE fact_id = ? AND change_id < ? AND after IS NOT NULL ORDER BY id DESC",
            (fact_id, change_id),
        ).fetchone()
        return _fact(*row) if row else None

    def entries(self, change_id: int | None = None) -> Iterator[tuple[int, Entry]]:
        """Each entry with its change's id, oldest first."""
        where, arguments = ("WHERE change_id = ?", [change_id]) if change_id else ("", [])
        query = f"SELECT change_id, before, position, {_FACT} FROM edits {where} ORDER BY id"
        for change, before, position, *fact in self._db.execute(query, arguments):
            yield change, Entry(fact[0], before, None if fact[1] is None else _fact(*fact), position)

    def changes(self, limit: int | None = None, before: int | None = None) -> list[Change]:
        """The newest changes, or the newest before that one, oldest first."""
        columns = "id, at, origin, said, undoes, author, messages, part_of"
        query = f"SELECT {columns} FROM changes WHERE id < ? ORDER BY id DESC LIMIT ?"
        rows = self._db.execute(query, (before or NO_END, limit or NO_END)).fetchall()[::-1]
        edits = defaultdict(list)
        columns = "change_id, fact_id, before, after, reason, tags, metadata, expires"
        query = f"SELECT {columns} FROM edits WHERE change_id BETWEEN ? AND ? ORDER BY id"
        found = self._db.execute(query, (rows[0][0], rows[-1][0])).fetchall() if rows else []
        for change_id, fact_id, old, new, reason, *labels in found:
            edits[change_id].append(Edit(fact_id, old, new, reason, _labels(*labels)))
        return [Change(id_, stored_time(at), origin, tuple(edits[id_]), *rest) for id_, at, origin, *rest in rows]

    def quotes(self) -> list[Quote]:
        rows = self._db.execute("SELECT id, sources FROM changes WHERE sources IS NOT NULL")
        sources = {change_id: tuple(map(tuple, json.loads(keys))) for change_id, keys in rows}
        quotes = [
            Quote(
                change.said,
                change.at,
                change.id,
                frozenset(edit.fact_id for edit in change.edits),
                frozenset(edit.after or edit.before or "" for edit in change.edits),
                sources.get(change.id),
            )
            for change in self.changes()
            if change.said
        ]
        covered = {(fact_id, quote.text) for quote in quotes for fact_id in quote.fact_ids}
        others = (
            Quote(fact.source, fact.learned_at, None, frozenset([fact.id]), frozenset([fact.text]), None)
            for _, entry in self.entries()
            if (fact := entry.after) and fact.source and (fact.id, fact.source) not in covered
        )
        return quotes + list(dict.fromkeys(others))

    def erased(self) -> list[Erased]:
        rows = self._db.execute("SELECT fact_id, first_change, last_change, at FROM erased")
        return [Erased(fact_id, first, last, stored_time(at)) for fact_id, first, last, at in rows]

    def is_a_standing_import(self, change_id: int) -> bool:
        undos = "SELECT 1 FROM changes WHERE undoes = ?1"
        query = f"SELECT 1 FROM changes WHERE id = ?1 AND origin = 'import' AND NOT EXISTS ({undos})"
        return self._db.execute(query, (change_id,)).fetchone() is not None

    def imported_change_ids(self) -> set[int]:
        return {row[0] for row in self._db.execute("SELECT id FROM changes WHERE imported_by IS NOT NULL")}

    def record(
        self, change: Change, entries: Sequence[Entry], past: Sequence[Change] = (), sources: Sequence[MessageKey] = ()
    ) -> None:
        """Write a change. `past` is history that an import brings along; it takes the ids just before."""
        ids = {old.id: change.id - len(past) + index for index, old in enumerate(past)}
        with self._writing():
            self._db.execute("UPDATE state SET last_change = ?", (change.id,))
            for old in past:
                renumbered = replace(old, id=ids[old.id], undoes=ids.get(old.undoes or 0))
                self._insert(renumbered, (_past_entry(old, edit) for edit in old.edits), imported_by=change.id)
            self._insert(change, entries, sources=json.dumps(sources) if change.said else None)

    def discard(self, change_id: int) -> None:
        """Take back a change whose file never got written."""
        ids = "SELECT id FROM changes WHERE ?1 IN (id, imported_by)"
        with self._writing():
            self._db.execute(f"DELETE FROM edits WHERE change_id IN ({ids})", (change_id,))
            self._db.execute(f"DELETE FROM changes WHERE id IN ({ids})", (change_id,))

    def erase(self, texts: Iterable[str], quotes: Sequence[Quote]) -> None:
        """Remove these fact texts and quotes from every row."""
        facts = set(texts)
        sources = {(fact_id, quote.text) for quote in quotes for fact_id in quote.fact_ids}
        query = "SELECT id, before, after, replaces, fact_id, source, change_id FROM edits ORDER BY id"
        edits = self._db.execute(query).fetchall()
        spans, next_changes, now = [], dict[str, int](), with_offset().isoformat()
        for _, _, after, _, fact_id, _, change_id in reversed(edits):
            spans += [(fact_id, change_id, next_changes.get(fact_id, change_id), now)] if after in facts else []
            next_changes[fact_id] = change_id

        def blank(table: str, columns: str, rows: Iterable[Any]) -> None:
            nulls = ", ".join(f"{column} = NULL" for column in columns.split())
            self._db.executemany(f"UPDATE {table} SET {nulls} WHERE id = ?", [row[:1] for row in rows])

        with self._writing():
            self._db.executemany("INSERT INTO erased VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", spans)
            blank("edits", "before", (row for row in edits if row[1] in facts))
            blank("edits", "after source replaces tags metadata expires", (row for row in edits if row[2] in facts))
            blank("edits", "replaces", (row for row in edits if row[3] in facts))
            blank("edits", "source", (row for row in edits if row[4:6] in sources))
            blank("changes", "said sources", ((quote.change_id,) for quote in quotes if quote.change_id))
            for statement in (
                "DELETE FROM edits WHERE before IS NULL AND after IS NULL",
                "DELETE FROM changes WHERE NOT EXISTS (SELECT 1 FROM edits WHERE change_id = changes.id)"
                " AND messages = 0 AND id NOT IN (SELECT part_of FROM changes WHERE part_of IS NOT NULL)",
                "UPDATE changes SET undoes = NULL WHERE undoes IS NOT NULL"
                " AND NOT EXISTS (SELECT 1 FROM changes undone WHERE undone.id = changes.undoes)",
                "DELETE FROM pins WHERE NOT EXISTS (SELECT 1 FROM edits WHERE edits.fact_id = pins.fact_id)",
            ):
                self._db.execute(statement)

    def names_author(self, user: str) -> bool:
        return bool(self._authors_without(user))

    def drop_author(self, user: str) -> None:
        with self._writing():
            self._db.executemany("UPDATE changes SET author = ? WHERE author = ?", self._authors_without(user))
        self.erase((), ())  # which clears the free pages

    def _authors_without(self, user: str) -> list[tuple[str | None, str]]:
        """Each author that names the user, after what is left of it. A program signs as "mcp (ines)"."""
        rows, ending = self._db.execute("SELECT DISTINCT author FROM changes WHERE author IS NOT NULL"), f" ({user})"
        return [
            (None if author == user else author.removesuffix(ending), author)
            for (author,) in rows
            if author == user or author.endswith(ending)
        ]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._db:
            self._db.execute("UPDATE state SET revision = ?", (new_revision(),))
            yield

    def _insert(
        self, change: Change, entries: Iterable[Entry], imported_by: int | None = None, sources: str | None = None
    ) -> None:
        row = (change.id, change.at.isoformat(), change.origin, change.said, change.undoes, imported_by, change.by)
        rest = (sources, change.messages, change.part_of)
        self._db.execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, *rest))
        self._db.executemany(
            f"INSERT INTO edits (change_id, before, position, reason, {_FACT}) VALUES ({', '.join('?' * 12)})",
            ((change.id, e.before, e.position, e.reason, e.fact_id, *_columns(e.after)) for e in entries),
        )


def _fact(fact_id: str, text: str, learned_at: str, source: str | None, replaces: str | None, *labels: Any) -> Fact:
    if (found := _labels(*labels)) is None:
        return Fact(fact_id, text, stored_time(learned_at), source, replaces)
    return Fact(fact_id, text, stored_time(learned_at), source, replaces, found.tags, found.metadata, found.expires)


def _labels(tags: str | None, metadata: str | None, expires: str | None) -> Labels | None:
    if not (tags or metadata or expires):
        return None
    try:
        last_day = date.fromisoformat(expires) if expires else None
        return Labels(tuple(json.loads(tags or "[]")), dict(json.loads(metadata or "{}")), last_day)
    except (TypeError, ValueError) as error:
        raise DamagedRowError("Could not decode a fact's tags, metadata or expiry in the database.") from error


def _columns(fact: Fact | None) -> tuple[Any, ...]:
    if fact is None:
        return (None,) * 7
    tags, metadata = (json.dumps(each, ensure_ascii=False) if each else None for each in (fact.tags, fact.metadata))
    expires = fact.expires and fact.expires.isoformat()
    return fact.text, fact.learned_at.isoformat(), fact.source, fact.replaces, tags, metadata, expires


def _past_entry(change: Change, edit: Edit) -> Entry:
    after = Fact(edit.fact_id, edit.after, change.at, change.said, edit.before) if edit.after else None
    after = labelled(after, edit.labels) if after else None
    return Entry(edit.fact_id, edit.before, after, reason=edit.reason)
