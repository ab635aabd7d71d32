"""Copies every user's and space's memory from one home to another, and checks each copy by reading it back.

Each is copied whole, and one that is already there is passed over, so a run can stop at any point and be repeated.
What was copied once and is gone from the target was erased or revoked there, so it is not copied again.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ltm.memory_store.backends.api_tokens import ApiTokens
from ltm.memory_store.backends.base import Backend, Storage
from ltm.memory_store.backends.dump import Dump
from ltm.memory_store.backends.sql import storable
from ltm.memory_store.backends.vector_cache import KEYS_AT_ONCE, keys_in_use
from ltm.memory_store.errors import ConflictError, LtmError, NotFoundError, StoreError
from ltm.memory_store.facts.journal import Journal
from ltm.memory_store.owners import Owner, private_ending
from ltm.memory_store.records import Fact, Progress
from ltm.memory_store.transfer.migrated import Migrated


@dataclass
class Migration:
    source: str
    target: str
    copied: list[str] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    erased_since: list[str] = field(default_factory=list)
    revoked_since: list[str] = field(default_factory=list)
    only_in_target: list[str] = field(default_factory=list)
    grants_left_out: list[str] = field(default_factory=list)
    """The spaces of which the target has another memory or has erased its own, which no copied token may open."""
    users: int = 0
    spaces: int = 0
    facts: int = 0
    messages: int = 0
    tokens: int = 0


class _Contents(NamedTuple):
    facts: list[Fact]
    dump: Dump

    @property
    def is_empty(self) -> bool:
        return not any(self.dump.rows.values())


def migrate(
    source: Backend,
    target: Backend,
    only: Owner | None,
    notify: Callable[[str], None],
    progress: Progress,
    *,
    replace: bool,
) -> Migration:
    """All, or `only` one. With `replace`, the target's memories and tokens give way, and erased ones come back."""
    tokens = [token for token in ApiTokens(source).all() if only in (None, Owner(token.user))]
    owners, done = (
        [each for each in source.owners() if only is None or _belongs_to(each, only)],
        Migration(source.location, target.location),
    )
    if not owners and not tokens:
        raise NotFoundError(f"{source.location} holds no memory{f' of {only}' if only else ''}.")
    done.only_in_target = [] if only else sorted(map(str, set(target.owners()).difference(owners)))
    migrated = Migrated(source, target)
    arrived, left_out = set(), set()
    with progress(f"Copying {len(owners):,} memories") as advance:
        for owner in owners:
            try:
                origin = source.open(owner, read_only=False, notify=notify)
                if not replace and owner in migrated and _is_gone(origin, target):
                    done.erased_since.append(str(owner))
                    left_out.add(owner)
                elif _copy(origin, target, done, replace=replace):
                    migrated.add(owner)
                    arrived.add(owner)
            except LtmError as error:
                for backend in (source, target):  # one that is away would fail every other user too
                    backend.check()
                done.failed[str(owner)] = str(error)
                left_out.add(owner)
            advance(1 / len(owners))
    # A token must not come to open somebody else's memory.
    foreign = {*target.owners(), *left_out} - arrived
    holders = {owner.name for owner in {*arrived, *(Owner(t.user) for t in tokens)} - foreign if not owner.is_space}
    granted = {Owner(name, is_space=True) for token in tokens if token.user in holders for name in token.spaces}
    done.grants_left_out = sorted(
        space.name for space in granted & foreign if space in left_out or _read(source, space) != _read(target, space)
    )
    there, ids = {token.id for token in ApiTokens(target).all()}, {t.id for t in tokens if t.user in holders}
    done.revoked_since = [] if replace else sorted(each for each in ids - there if each in migrated)
    ids.difference_update(done.revoked_since)
    ApiTokens(source).copy_to(ApiTokens(target), ids, done.grants_left_out, replacing=holders if replace else ())
    migrated.add(*ids)
    done.tokens = len(ids)
    return done


def _belongs_to(memory: Owner, owner: Owner) -> bool:
    """A user's private spaces are erased with them, so they move with them too."""
    return memory == owner or (not owner.is_space and (memory.space or "").endswith(private_ending(owner.name)))


def _is_gone(origin: Storage, target: Backend) -> bool:
    """Whether the target has nothing of what the origin holds. That may be only an input history."""
    copy = target.open(origin.owner, read_only=True, notify=lambda _: None)
    if not copy.read(_contents).is_empty:
        return False
    return not origin.read(_contents).is_empty or bool(origin.input_log.read() and not copy.input_log.read())


def _read(backend: Backend, owner: Owner) -> _Contents:
    return backend.open(owner, read_only=True, notify=lambda _: None).read(_contents)


def _copy(origin: Storage, target: Backend, done: Migration, *, replace: bool) -> bool:
    """False if there is nothing to copy."""
    wanted, keys = origin.read(lambda journal, facts: (_contents(journal, facts), keys_in_use(journal, facts)))
    typed = origin.input_log.read()
    if wanted.is_empty and not typed:
        return False
    copy = target.open(origin.owner, read_only=False, notify=lambda _: None)

    def put(journal: Journal, facts: list[Fact]) -> bool:
        found = _contents(journal, facts)
        is_new = found != wanted
        if is_new and not (replace or found.is_empty or _is_the_bare_file(found, wanted)):
            raise ConflictError("The target has another memory of this name. --replace overwrites it.")
        if is_new:
            copy.restore(journal, wanted.dump, wanted.facts)
            copy.vectors.prune(keys)
            for path in copy.files.stray_copies() if replace else ():  # they may hold what has been erased since
                path.unlink()
        if (is_new or not copy.input_log.read()) and copy.input_log.read() != typed:
            copy.input_log.write(typed)
        return is_new

    is_new = copy.write(put)
    _copy_vectors(origin, copy, list(keys))
    if _read(target, origin.owner) != wanted:
        raise StoreError("The copy differs from the original. Is a server using the target?")
    if origin.read(_contents) != wanted:
        raise StoreError("The original changed while it was copied. Stop what uses it, and repeat with --replace.")
    (done.copied if is_new else done.already_there).append(str(origin.owner))
    done.users += not origin.owner.is_space
    done.spaces += origin.owner.is_space
    done.facts += len(wanted.facts)
    done.messages += len(wanted.dump.rows["messages"])
    return True


def _contents(journal: Journal, facts: list[Fact]) -> _Contents:
    last_change, tables = journal.tables.dump()
    return _Contents(facts, Dump(last_change, {name: list(map(storable, rows)) for name, rows in tables.items()}))


def _is_the_bare_file(found: _Contents, wanted: _Contents) -> bool:
    """What a run leaves if it stops between a folder's file and its database: the same facts, with no history."""
    tables = {name for name, rows in found.dump.rows.items() if rows}
    origins = [origin for _, _, origin, *_ in found.dump.rows["changes"]]
    has_the_same_facts = [fact.text for fact in found.facts] == [fact.text for fact in wanted.facts]
    return tables == {"changes", "edits"} and origins == ["found"] and has_the_same_facts


def _copy_vectors(origin: Storage, copy: Storage, keys: list[bytes]) -> None:
    for model in origin.vectors.models():
        for start in range(0, len(keys), KEYS_AT_ONCE):
            batch = keys[start : start + KEYS_AT_ONCE]
            missing = list(set(batch).difference(copy.vectors.load(model, batch)))
            if vectors := origin.vectors.load(model, missing):
                copy.vectors.save(model, vectors, lambda: True)
