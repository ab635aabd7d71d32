"""The tables of kept conversations. Messages are numbered in order of arrival, and no number is used twice."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from ltm.memory_store.backends.sql import NO_END, Db, new_revision, stored_time
from ltm.memory_store.records import ARTIFACTS, Conversation, Message, MessageKey

_COLUMNS = "id, session, speaker, text, at, summary, dated"
_ALL_COLUMNS = f"{_COLUMNS}, learned, imported_by"
_TITLE_CHARS = 80
_IDS_AT_ONCE = 900


class Summary(NamedTuple):
    text: str
    folded: int
    """How many of its session's messages it stands for."""
    at: datetime


class MessageTable:
    def __init__(self, db: Db) -> None:
        self._db = db

    def revision(self) -> bytes:
        """Differs after every deletion. While it stays the same, messages are only added."""
        row = self._db.execute("SELECT message_revision FROM state").fetchone()
        return bytes(row[0]) if row else b""

    def after(self, number: int, limit: int = NO_END) -> list[tuple[int, Message]]:
        query = f"SELECT number, {_COLUMNS} FROM messages WHERE number > ? ORDER BY number LIMIT ?"
        return [(row[0], _message(*row[1:])) for row in self._db.execute(query, (number, limit))]

    def last_number(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(number), 0) FROM messages").fetchone()[0])

    def total(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM messages").fetchone()[0])

    def undone(self) -> list[Message]:
        """Those of imports that were undone. They are kept, out of sight, so that the undo can be undone."""
        return [_message(*row) for row in self._db.execute(f"SELECT {_COLUMNS} FROM undone_messages ORDER BY number")]

    def count_of_import(self, change_id: int, *, undone: bool = False) -> int:
        query = f"SELECT count(*) FROM {'undone_messages' if undone else 'messages'} WHERE imported_by = ?"
        return int(self._db.execute(query, (change_id,)).fetchone()[0])

    def move_import(self, change_id: int, *, back: bool) -> None:
        """Put an import's messages out of sight, or `back`."""
        source, target = ("undone_messages", "messages") if back else ("messages", "undone_messages")
        with self._db:
            self._db.execute(
                f"INSERT INTO {target} ({_ALL_COLUMNS}) SELECT {_ALL_COLUMNS} FROM {source} WHERE imported_by = ? "
                "ORDER BY number ON CONFLICT DO NOTHING",
                (change_id,),
            )
            self._db.execute(f"DELETE FROM {source} WHERE imported_by = ?", (change_id,))
            self._db.execute("DELETE FROM summaries")
            self._db.execute("UPDATE state SET message_revision = ?", (new_revision(),))

    def find(self, session: str, message_id: str) -> Message | None:
        query = f"SELECT {_COLUMNS} FROM messages WHERE session = ? AND id = ?"
        row = self._db.execute(query, (session, message_id)).fetchone()
        return _message(*row) if row else None

    def newest_with_id(self, message_id: str) -> Message | None:
        query = f"SELECT {_COLUMNS} FROM messages WHERE id = ? ORDER BY number DESC LIMIT 1"
        row = self._db.execute(query, (message_id,)).fetchone()
        return _message(*row) if row else None

    def among(self, session: str, ids: Sequence[str]) -> dict[str, Message]:
        found = []
        for start in range(0, len(ids), _IDS_AT_ONCE):
            batch = ids[start : start + _IDS_AT_ONCE]
            query = f"SELECT {_COLUMNS} FROM messages WHERE session = ? AND id IN ({','.join('?' * len(batch))})"
            found += [_message(*row) for row in self._db.execute(query, (session, *batch))]
        return {message.id: message for message in found}

    def of_session(
        self, session: str, *, skip: int = 0, limit: int = NO_END, newest_first: bool = False
    ) -> list[Message]:
        order = "number DESC" if newest_first else "number"
        query = f"SELECT {_COLUMNS} FROM messages WHERE session = ? ORDER BY {order} LIMIT ? OFFSET ?"
        return [_message(*row) for row in self._db.execute(query, (session, limit, skip))]

    def before(self, message: Message, count: int) -> list[Message]:
        own = "SELECT number FROM messages WHERE session = ?1 AND id = ?2"
        query = f"SELECT {_COLUMNS} FROM messages WHERE session = ?1 AND number < ({own}) ORDER BY number DESC LIMIT ?3"
        return [_message(*row) for row in self._db.execute(query, (message.session, message.id, count))][::-1]

    def may_ask_to_forget(self) -> list[Message]:
        where = "speaker = 'user' AND length(text) < 500 AND text LIKE '%forget %'"  # as in its index
        rows = self._db.execute(f"SELECT {_COLUMNS} FROM messages WHERE {where} ORDER BY number")
        return [_message(*row) for row in rows]

    def deleted(self) -> set[MessageKey]:
        """So that importing the same file again does not bring them back."""
        return set(self._db.execute("SELECT session, id FROM deleted_messages"))

    def hidden(self) -> dict[MessageKey, str]:
        """Those that state something forgotten or corrected, whose history has been erased; each with which."""
        rows = self._db.execute("SELECT session, id, verdict FROM hidden")
        return {(session, message_id): status for session, message_id, status in rows}

    def hide(self, statuses: Mapping[MessageKey, str]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM hidden WHERE session = ? AND id = ?", list(statuses))
            self._db.executemany("INSERT INTO hidden VALUES (?, ?, ?)", [(*key, v) for key, v in statuses.items()])

    def count(self, session: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM messages WHERE session = ?", (session,)).fetchone()[0])

    def titles(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT session, title FROM titles"))

    def conversations(self) -> list[Conversation]:
        """The one that was last added to comes last. Without a title of its own, one is called by its first words."""
        rows = self._db.execute(
            f"""
            SELECT first.session, coalesce(title, substr(first.text, 1, {_TITLE_CHARS})), first.at, last.at, count
            FROM (SELECT min(number) AS low, max(number) AS high, count(*) AS count FROM messages GROUP BY session) span
            JOIN messages first ON first.number = low JOIN messages last ON last.number = high
            LEFT JOIN titles ON titles.session = first.session ORDER BY high
            """
        )
        found = [
            Conversation(session, title, stored_time(start), stored_time(end), count)
            for session, title, start, end, count in rows
        ]
        return sorted(found, key=lambda conversation: conversation.last_at)

    def learned(self) -> set[MessageKey]:
        return set(self._db.execute("SELECT session, id FROM messages WHERE learned = 1"))

    def add(
        self,
        messages: Sequence[Message],
        titles: Mapping[str, str],
        *,
        learned: bool,
        pending_for: str | None = None,
        imported_by: int | None = None,
    ) -> None:
        """`imported_by` is the number of the import's change."""
        rows = (
            (m.id, m.session, m.speaker, m.text, m.at.isoformat(), m.summary, m.dated, learned, imported_by)
            for m in messages
        )
        with self._db:
            self._db.executemany(f"INSERT INTO messages ({_ALL_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            if imported_by:
                keys = [message.key for message in messages]
                self._db.executemany("DELETE FROM undone_messages WHERE session = ? AND id = ?", keys)
                self._db.execute("UPDATE changes SET messages = messages + ? WHERE id = ?", (len(keys), imported_by))
            self._db.executemany("DELETE FROM titles WHERE session = ?", [(session,) for session in titles])
            self._db.executemany("INSERT INTO titles VALUES (?, ?)", titles.items())
            pending = [(m.session, m.id, pending_for) for m in messages if pending_for is not None]
            self._db.executemany("INSERT INTO owed VALUES (?, ?, ?) ON CONFLICT DO NOTHING", pending)

    def partitions(self) -> set[str]:
        """The sessions that belong to roles' own memories, and that no other agent recalls."""
        return {row[0] for row in self._db.execute("SELECT session FROM partitions")}

    def note_partition(self, session: str) -> None:
        with self._db:
            self._db.execute("INSERT INTO partitions VALUES (?) ON CONFLICT DO NOTHING", (session,))

    def put(self, message: Message) -> None:
        """In place of the one with its id, if there is one."""
        with self._db:
            for table in ("messages", "hidden"):
                self._db.execute(f"DELETE FROM {table} WHERE session = ? AND id = ?", message.key)
            self._db.execute("UPDATE state SET message_revision = ?", (new_revision(),))
            self.add([message], {}, learned=True)

    def pending(self) -> dict[Message, str]:
        """Those that a chat has yet to learn from, each with the chat's role, or nothing."""
        query = f"SELECT author, {_COLUMNS} FROM owed JOIN messages USING (session, id) ORDER BY number"
        return {_message(*row): author for author, *row in self._db.execute(query)}

    def summary(self, session: str) -> Summary | None:
        row = self._db.execute("SELECT text, folded, at FROM summaries WHERE session = ?", (session,)).fetchone()
        return Summary(row[0], row[1], stored_time(row[2])) if row else None

    def set_summary(self, session: str, summary: Summary) -> None:
        with self._db:
            row = (session, summary.text, summary.folded, summary.at.isoformat())
            self._db.execute("DELETE FROM summaries WHERE session = ?", (session,))
            self._db.execute("INSERT INTO summaries VALUES (?, ?, ?, ?)", row)

    def redis_servers(self) -> list[tuple[str, str]]:
        """The Redis servers that hold messages of this memory, each with the user's name there."""
        return list(self._db.execute('SELECT url, "user" FROM elsewhere'))

    def note_redis_server(self, url: str, user: str) -> None:
        with self._db:
            self._db.execute("INSERT INTO elsewhere VALUES (?, ?) ON CONFLICT DO NOTHING", (url, user))

    def mark_learned(self, keys: Sequence[MessageKey], learned: bool = True) -> None:
        with self._db:
            self._db.executemany("DELETE FROM owed WHERE session = ? AND id = ?", keys)
            self._db.executemany(f"UPDATE messages SET learned = {int(learned)} WHERE session = ? AND id = ?", keys)

    def delete(self, messages: Sequence[Message], titles_of: Collection[str] = ()) -> None:
        with self._db:
            for table in ("messages", "undone_messages", "hidden", "owed"):
                self._db.executemany(f"DELETE FROM {table} WHERE session = ? AND id = ?", [m.key for m in messages])
            marks = list(map(deletion_key, messages))
            self._db.executemany("INSERT INTO deleted_messages VALUES (?, ?) ON CONFLICT DO NOTHING", marks)
            self._db.executemany("DELETE FROM titles WHERE session = ?", [(session,) for session in titles_of])
            self._db.execute("DELETE FROM summaries")  # any may retell what is gone, and each can be made again
            self._db.execute(
                "DELETE FROM titles WHERE NOT EXISTS (SELECT 1 FROM messages WHERE session = titles.session) "
                "AND NOT EXISTS (SELECT 1 FROM undone_messages WHERE session = titles.session)"
            )
            self._db.execute("UPDATE state SET message_revision = ?", (new_revision(),))


def deletion_key(message: Message) -> MessageKey:
    """An artifact's id is its name, which may be what is being erased."""
    return (message.session, message.at.isoformat()) if message.session.endswith(ARTIFACTS) else message.key


def _message(
    message_id: str, session: str, speaker: str, text: str, at: str, summary: str | None, dated: int
) -> Message:
    return Message(message_id, session, speaker, text, stored_time(at), summary, bool(dated))
