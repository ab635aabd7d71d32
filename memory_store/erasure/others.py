"""What erasing one memory means for the others: a space's facts are in replies, and a user's name in spaces."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import TypeVar

from ltm.memory_store.backends.base import Backend, Storage
from ltm.memory_store.erasure.inventory import with_previous
from ltm.memory_store.errors import StoreError
from ltm.memory_store.facts.journal import Journal, PastText
from ltm.memory_store.owners import Owner
from ltm.memory_store.records import ASSISTANT, MessageKey, with_offset
from ltm.memory_store.search.stale import StaleMessages

T = TypeVar("T")


@dataclass(frozen=True)
class Others:
    backend: Backend
    notify: Callable[[str], None]

    def hide_replies(self, space: Storage, texts: Collection[str] | None) -> None:
        """Those that passed on these texts of a space, or any. Only its history tells that they no longer hold."""
        if not space.owner.is_space:
            return
        try:
            past, facts = space.read(lambda journal, facts: (journal.past_texts(), facts))
        except StoreError:  # a file that cannot be read can still be erased
            return
        past += [PastText(fact.id, fact.text, None, with_offset(), "command", None) for fact in facts]
        going = [each for each in past if texts is None or each.text in texts]
        staying = [fact for fact in facts if texts is not None and fact.text not in texts]

        def find(user: Storage) -> list[MessageKey]:
            # Nothing says who read the space, and among all of its facts some word would match nearly any reply.
            stale = StaleMessages(going, [*staying, *user.facts()], [], {}, date.today(), by_keys=texts is not None)
            return user.peek(lambda journal: _stale_replies(journal, stale))

        if going:
            self._mend(find, Journal.mark_outdated, "Replies that repeat it may still be recalled", spaces=False)

    def drop_author(self, user: Owner, *, dry_run: bool) -> list[str]:
        """Take a user's name out of the history of every space. Returns the names of those that held it."""
        spaces = []

        def find(space: Storage) -> bool:
            if found := space.peek(lambda journal: journal.names_author(user.name)):
                spaces.append(space.owner.name)
            return found and not dry_run

        if not user.is_space:
            self._mend(find, lambda journal, _: journal.drop_author(user.name), "The name may still be", spaces=True)
        return spaces

    def _mend(
        self, find: Callable[[Storage], T], change: Callable[[Journal, T], None], otherwise: str, *, spaces: bool
    ) -> None:
        """Only a memory in which something is found is written to, and one that cannot be used stops nothing."""

        def mend(owner: Owner) -> None:
            # Its own notices would show its facts to whoever is erasing.
            opened = partial(self.backend.open, owner, notify=lambda _: None)
            if found := find(opened(read_only=True)):
                opened(read_only=False).write(lambda journal, _: change(journal, found))

        for owner in (owner for owner in self.backend.owners() if owner.is_space == spaces):
            try:
                mend(owner)
            except StoreError as error:
                self.notify(f"{otherwise} in the memory of {owner}. {error}")


def _stale_replies(journal: Journal, stale: StaleMessages) -> list[MessageKey]:
    messages = [message for _, message in journal.messages.after(0)] + journal.messages.undone()
    hidden = journal.messages.hidden()
    return [
        message.key
        for message, previous in with_previous(messages)
        if message.speaker == ASSISTANT and message.key not in hidden and stale.status(message, previous) != "current"
    ]
