"""Removes a fact, a conversation or all of a user's memory from all that is kept."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from ltm.memory_store.backends.base import Storage
from ltm.memory_store.backends.vector_cache import keys_in_use
from ltm.memory_store.erasure.inventory import Inventory, redis_servers, with_previous
from ltm.memory_store.erasure.judge import Judge
from ltm.memory_store.erasure.others import Others
from ltm.memory_store.erasure.plan import Plan, plan_for_fact, plan_for_messages
from ltm.memory_store.errors import ConflictError, NotFoundError, StoreError
from ltm.memory_store.facts.draft import Draft
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.messages.input_history import InputHistory
from ltm.memory_store.messages.role_history import RedisHistory
from ltm.memory_store.records import Erasure, Fact, Message, MessageKey, with_offset
from ltm.memory_store.search.stale import StaleMessages


def erase(
    storage: Storage,
    others: Others,
    judge: Judge,
    id_or_text: str,
    include: Collection[str],
    *,
    dry_run: bool,
    preview: str | None,
) -> Erasure:
    """The model reads with no lock held. Under the lock it reads only what has come since."""
    if not dry_run:
        storage.require_writable()
    seen = storage.read(lambda journal, facts: Inventory.read(storage, journal, facts))
    searched: dict[str, list[str]] = {}
    searching = replace(
        judge, nearest=lambda fact: searched.get(fact) or searched.setdefault(fact, judge.nearest(fact))
    )
    planned = plan_for_fact(seen, searching, id_or_text, include)
    if dry_run:
        return planned.shown
    if preview in (None, planned.shown.preview):
        others.hide_replies(storage, planned.shown.facts + planned.shown.earlier_versions)
    # Search takes its own lock and then the store's, so it must not run under the store's.
    under_lock = replace(judge, nearest=lambda fact: searched.get(fact, []), unread=set())

    def action(journal: Journal, facts: list[Fact]) -> tuple[Plan, list[RedisHistory]]:
        inventory = Inventory.read(storage, journal, facts)
        plan = planned if inventory == seen else plan_for_fact(inventory, under_lock, id_or_text, include)
        if preview not in (None, plan.shown.preview):
            raise ConflictError(
                "What would go is no longer what the preview showed, so nothing was erased. Preview it again, "
                "with the same `include` if there is one."
            )
        journal.responses.erase()
        _carry_out(storage, journal, inventory, plan)
        return plan, redis_servers(storage, journal)

    done, servers = storage.write(action, slow=True)
    _erase_elsewhere(servers, {message.key for message in done.messages})
    return done.shown


def erase_messages(storage: Storage, session: str, message_id: str | None = None) -> None:
    """Remove a message or a whole session, also where history quotes it. Facts stay."""

    def action(journal: Journal, facts: list[Fact]) -> None:
        inventory = Inventory.read(storage, journal, facts, in_redis=False)
        going = [each for each in inventory.messages if each.session == session and message_id in (None, each.id)]
        if not going:
            what = "conversation" if message_id is None else f'message "{message_id}" in the conversation'
            raise NotFoundError(f'There is no {what} "{session}".')
        journal.responses.erase()
        _carry_out(storage, journal, inventory, plan_for_messages(inventory, going))

    storage.write(action, slow=True)


def take_back(storage: Storage, messages: Sequence[Message]) -> None:
    """Remove an exchange from a conversation that goes on.

    Its quotes and jobs stay: the manager needs them to forget what it learned from it.
    """

    def action(journal: Journal, facts: list[Fact]) -> None:
        inventory = Inventory.read(storage, journal, facts, in_redis=False)
        _carry_out(storage, journal, inventory, replace(plan_for_messages(inventory, messages), quotes=[], jobs=[]))

    storage.write(action, slow=True)


def plan_all(storage: Storage) -> Erasure:
    kept = Erasure(files=tuple(storage.files.owned()), backups=tuple(storage.files.backups()))
    try:
        return replace(kept, facts=storage.read(lambda _, facts: tuple(fact.text for fact in facts)))
    except StoreError:
        if kept.files:  # a file that cannot be read can still be erased
            return kept
        raise


def erase_all(storage: Storage) -> Erasure:
    with storage.locked():
        planned, servers = plan_all(storage), []
        with suppress(StoreError):
            servers = storage.read(lambda journal, _: redis_servers(storage, journal))
        # Reading may have made a database, or set one aside.
        erased = replace(planned, files=tuple(storage.files.owned()))
        storage.wipe()
    _erase_elsewhere(servers, None)
    return erased


def _carry_out(storage: Storage, journal: Journal, inventory: Inventory, plan: Plan) -> None:
    """An ordinary removal first and the journal last: after a crash in between, erasing again finds what is left."""
    draft = Draft(inventory.facts, journal, with_offset())
    for fact in inventory.facts:
        if fact.text in plan.shown.facts:
            draft.remove(fact)
    before = StaleMessages.read(journal, inventory.facts)
    storage.commit(journal, draft, "command")
    _keep_hidden(journal, inventory, plan, before, draft.facts)
    if plan.typed:
        InputHistory(storage).write(entry for entry in inventory.typed if entry.strip() not in plan.typed)
    for path in plan.shown.files:
        path.unlink(missing_ok=True)
    journal.messages.delete(plan.messages, plan.titles)
    journal.jobs.erase(plan.jobs)
    storage.vectors.prune(keys_in_use(journal, draft.facts))
    journal.erase(plan.shown.facts + plan.shown.earlier_versions, plan.quotes)


def _keep_hidden(journal: Journal, inventory: Inventory, plan: Plan, before: StaleMessages, facts: list[Fact]) -> None:
    """History is what hides a message whose fact was forgotten or corrected. Without it, the message needs a mark."""
    statuses = {
        message.key: before.status(message, previous) for message, previous in with_previous(inventory.messages)
    }
    going = {message.key for message in plan.messages}
    after = StaleMessages.read(
        journal,
        facts,
        without={*plan.shown.facts, *plan.shown.earlier_versions}.union(
            (quote.text for quote in plan.quotes), (message.text for message in plan.messages)
        ),
    )
    staying = with_previous([message for message in inventory.messages if message.key not in going])
    journal.messages.hide(
        {
            message.key: status
            for message, previous in staying
            if (status := statuses[message.key]) != "current"
            and after.status(message, previous) not in (status, "forgotten")
        }
    )


def _erase_elsewhere(servers: list[RedisHistory], keys: Collection[MessageKey] | None) -> None:
    """Last, so that a server which is gone cannot keep anything here from being erased."""
    problems = []
    for server in servers:
        try:
            server.erase(keys)
        except StoreError as error:
            problems.append(f"{error} Its keys {server.prefix}* may still hold it.")
    if problems:
        raise StoreError(f"It is erased from ltm's own store, but not everywhere. {' '.join(problems)}")
