"""The members of `Memory` that the command line and the server need. The manual shows none, so they may change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Literal, Self

from ltm.api.base import Api
from ltm.memory_store.directory import summary_of
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.facts.journal import Forgotten, Journal
from ltm.memory_store.owners import Grants, Owner
from ltm.memory_store.records import Fact, MemoryInfo, Message, Outcome
from ltm.settings import Settings
from ltm.wiring import open_backend

if TYPE_CHECKING:
    from ltm.memory_store.backends.api_tokens import ApiTokens
    from ltm.memory_store.messages.input_history import InputHistory
    from ltm.memory_store.messages.responses_table import StoredResponse
    from ltm.memory_store.transfer.migrate import Migration
    from ltm.models.registry import Models


class Operations(Api):
    @property
    def settings(self) -> Settings:
        return self._wiring.settings

    @property
    def models(self) -> Models:
        return self._wiring.resources.models

    def give_notice(self, notice: str) -> None:
        self._wiring.notify(notice)

    @property
    def location(self) -> str:
        """The memory file or the database, for people to read."""
        return self._wiring.store.storage.location

    @property
    def cached_texts(self) -> int:
        """How many texts it holds in this process."""
        wiring = self._wiring
        return max(wiring.own_recall.size if "own_recall" in vars(wiring) else 0, wiring.store.storage.cached_facts)

    @property
    def owner(self) -> Owner:
        return self._wiring.store.storage.owner

    def exists(self) -> bool:
        return self._wiring.store.storage.exists()

    def names(self, *, spaces: bool) -> list[str]:
        """Of all spaces, or of all users."""
        return sorted(name for name, is_space in self._wiring.resources.backend.owners() if is_space == spaces)

    def summaries(self, names: Sequence[str], *, spaces: bool) -> list[MemoryInfo]:
        return [summary_of(self._wiring.resources.backend, Owner(name, spaces)) for name in names]

    def with_spaces(self, grants: Grants) -> Self:
        """The same user's, with just these spaces. It shares all that has been loaded, so one a request is cheap."""
        return self._on(self._wiring.with_spaces(grants))

    def check_backend(self, *, writing: bool) -> None:
        """Raise StoreError if the folder or the database cannot be used now."""
        self._wiring.resources.backend.check(writing=writing)

    def is_backend_up_to_date(self) -> bool:
        return self._wiring.resources.backend.is_up_to_date()

    def api_tokens(self) -> ApiTokens:
        from ltm.memory_store.backends.api_tokens import ApiTokens

        return ApiTokens(self._wiring.resources.backend, read_only=self.settings.incognito)

    def migrate(self, to: Literal["postgres", "folder"], only: Owner | None, *, overwrite: bool) -> Migration:
        """Copy every user and space, or one, between the folder and the database that the settings name."""
        from ltm.memory_store.transfer.migrate import migrate
        from ltm.models.progress import Reporter

        if not self.settings.store:
            raise InvalidInputError("Name the database, with --store or LTM_STORE.")
        self._wiring.store.storage.require_writable()
        if to == "postgres" and not self.settings.home.is_dir():
            raise StoreError(f"There is no folder {self.settings.home}. Name it with --home.")
        ends = (open_backend(replace(self.settings, store=None)), self._wiring.resources.backend)
        source, target = ends if to == "postgres" else ends[::-1]
        notify = self._wiring.notify
        return migrate(source, target, only, notify, Reporter(notify).task, replace=overwrite)

    def input_history(self) -> InputHistory:
        from ltm.memory_store.messages.input_history import InputHistory

        return InputHistory(self._wiring.store.storage)

    def stored_responses(self, response_id: str) -> list[StoredResponse]:
        return self._wiring.store.storage.peek(lambda journal: journal.responses.chain_of(response_id))

    def responses_by_item(self) -> dict[str, str]:
        return self._wiring.store.storage.peek(lambda journal: journal.responses.by_item())

    def store_response(self, response: StoredResponse, facts_shown: Sequence[Fact]) -> None:
        """Not if a fact that the model was shown has been erased since, for the reply may well repeat it."""
        from ltm.agents.chat.transcript import own_texts
        from ltm.memory_store.messages.conversations import any_erased

        seen = own_texts(facts_shown)
        self._wiring.store.storage.write(
            lambda journal, facts: None if any_erased(journal, facts, seen) else journal.responses.add(response)
        )

    def delete_response(self, response_id: str) -> None:
        self._wiring.store.storage.write(lambda journal, _: journal.responses.delete(response_id))

    def role_sessions(self) -> set[str]:
        """The sessions that are a role's own memory."""
        return self._wiring.store.conversations.partitions()

    def without_forgotten(self, conversation: Sequence[Message]) -> list[Message]:
        return self._wiring.recall.stale().without_forgotten(conversation)

    def locked(self) -> AbstractContextManager[object]:
        """For several calls between which nobody else may write."""
        return self._wiring.store.storage.locked()

    def revision(self) -> str:
        """Differs after any change to the facts, their history or the messages, and on the next day."""

        def marks(journal: Journal, _: list[Fact]) -> str:
            messages = journal.messages
            return f"{journal.revision().hex()}-{messages.revision().hex()}-{messages.last_number()}-{date.today()}"

        return self._wiring.store.storage.read(marks)

    def erasure_count(self) -> int | None:
        """Of texts. None if nothing is kept at all, as after erasing everything."""
        return len(self._wiring.store.storage.peek(Journal.erased)) if self.exists() else None

    def commonest_tags(self, count: int) -> list[str]:
        tags = Counter(tag for fact in self._wiring.store.storage.facts() for tag in fact.tags)
        return sorted(tag for tag, _ in tags.most_common(count))

    def redo(self) -> Outcome:
        return self._wiring.store.redo()

    def forgotten(self) -> list[Forgotten]:
        return self._wiring.store.forgotten()

    def restore(self, fact_id: str) -> Outcome:
        return self._wiring.store.restore(fact_id)

    def similar_facts(self, outcome: Outcome) -> list[str]:
        """The older facts that resemble those which it added."""
        from ltm.memory_store.guard.outside import may_be_outdated

        return may_be_outdated(self._wiring.recall, outcome)

    def erasures_since(self, when: datetime) -> int:
        return len({span.at for span in self._wiring.store.storage.peek(Journal.erased) if span.at > when})

    def extract_facts(
        self, chat: Sequence[Mapping[str, Any]], memories: object, is_talk: bool, notify: Callable[[str], None] | None
    ) -> dict[str, list[Any]]:
        """As `ltm.extract`, with this memory's models. Its own facts play no part."""
        from ltm.extraction import extract_with

        return extract_with(replace(self._wiring, notify=notify or self._wiring.notify), chat, memories, is_talk)

    def index_now(self) -> None:
        """So that the next search need not."""
        self._wiring.recall.catch_up()

    def prompt(self, name: str, **fields: str) -> str:
        return self._wiring.resources.prompts(name, **fields)
