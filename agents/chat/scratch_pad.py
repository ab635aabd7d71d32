"""Short-term memory: notes that last as long as one conversation, and are never written to disk."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.language.secrets import Masker
from ltm.memory_store.language.voice import is_personal, is_question, own_sentences
from ltm.memory_store.language.words import topics
from ltm.memory_store.records import USER, Line, Message

NOTES, NOTE_CHARS = 50, 500
_SENTENCES_PER_MESSAGE = 3


class Note(NamedTuple):
    text: str
    writer: Literal["user", "model", "code"]
    said: str
    """The user's words behind it, which are all that can make it a lasting fact."""
    at: datetime


class ScratchPad:
    def __init__(self) -> None:
        self.notes: list[Note] = []

    def add(self, note: Note) -> None:
        note = note._replace(text=limits.checked_text(note.text, "A note", NOTE_CHARS))
        if note.writer == "model":  # it may repeat a secret without its label
            masker = Masker()
            masker.mask(note.said)
            note = note._replace(text=masker.mask(note.text, is_reply=True))
        if note.text in (kept.text for kept in self.notes):
            return
        if len(self.notes) >= NOTES:
            spare = next((kept for kept in self.notes if kept.writer == "code"), None)
            if spare is None:
                raise InvalidInputError(f"The scratch pad is full, with {NOTES} notes.")
            self.notes.remove(spare)
        self.notes.append(note)

    def add_statements(self, said: str, at: datetime, earlier: Sequence[Line]) -> None:
        """For a model that keeps no notes itself: what the user has stated, in their words, with secrets masked."""
        masker = Masker()
        for line in earlier:
            masker.mask(line.text, is_reply=line.speaker != USER)
        stated = [
            each
            for each in own_sentences(masker.mask(said))
            if is_personal(each) and topics(each) and not is_question(each)
        ]
        for sentence in stated[:_SENTENCES_PER_MESSAGE]:
            if len(self.notes) < NOTES or any(kept.writer == "code" for kept in self.notes):
                self.add(Note(sentence[:NOTE_CHARS], "code", said, at))

    def keep_only(self, is_current: Callable[[Message], bool]) -> None:
        self.notes = [note for note in self.notes if is_current(Message("", "", USER, note.text, note.at))]

    def unseen(self, in_the_prompt: set[str]) -> list[str]:
        return [
            note.text
            for note in self.notes
            if note.text not in in_the_prompt and not (note.writer == "code" and note.said in in_the_prompt)
        ]
