"""The commands that list users and spaces, and erase one whole."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict

from ltm.cli.options import agrees, open_memory, show
from ltm.cli.output import Row, counted, one_line, print_rows
from ltm.memory import Memory
from ltm.memory_store.errors import InvalidInputError, NotFoundError, StoreError
from ltm.memory_store.owners import checked_space
from ltm.memory_store.records import MemoryInfo


def run_users(options: Namespace) -> int:
    with open_memory(options) as memory:
        if options.action == "erase":
            return _erase(options, memory.for_user(_name(options)))
        return _list(options, memory.users(), "No user has a memory yet.")


def run_spaces(options: Namespace) -> int:
    with open_memory(options) as memory:
        if options.action == "erase":
            name = checked_space(_name(options))
            return _erase(options, memory.with_spaces({name: "write"}).space(name))
        return _list(options, memory.spaces(), "There are no spaces. Start one with: ltm add --space NAME TEXT")


def _name(options: Namespace) -> str:
    if options.name is None:
        raise InvalidInputError(f"Say which one to erase, by its name. ltm {options.command} lists them.")
    return str(options.name)


def _list(options: Namespace, found: Sequence[MemoryInfo], if_empty: str) -> int:
    listed = [each for each in found if options.name in (None, each.name)]
    if options.name is not None and not listed:
        raise NotFoundError(f'There is no {options.command[:-1]} "{options.name}".')
    width = min(max((len(each.name) for each in listed), default=0), 40)
    rows = [Row(one_line(f"{each.name:{width}}  {_counts(each)}"), "yellow" * bool(each.error)) for each in listed]
    return show(options, listed, rows, if_empty)


def _counts(info: MemoryInfo) -> str:
    parts = [
        counted(info.facts, "fact") + (f" ({info.expired:,} expired)" if info.expired else ""),
        counted(info.conversations, "conversation") if info.conversations else "",
        f"last changed {info.changed_at:%Y-%m-%d}" if info.changed_at else "",
    ]
    return info.error or ", ".join(filter(None, parts))


def _erase(options: Namespace, memory: Memory) -> int:
    owner, kind = memory.owner, options.command[:-1]
    tokens, planned = memory.api_tokens().opening(owner), memory.erase_all(dry_run=True)
    if not tokens and not memory.exists() and not planned.facts and not planned.notes:
        raise NotFoundError(f'There is no {kind} "{owner.name}". ltm {options.command} lists them.')
    [info] = memory.summaries([owner.name], spaces=owner.is_space)
    rows = [Row(one_line(f"  the {kind} {owner.name}, with all history: {_counts(info)}"), "red")]
    if (more := len(planned.facts) - (info.facts or 0)) > 0:
        rows.append(Row(f"  {counted(more, 'fact')} more, such as those about their repositories", "red"))
    rows += [Row(f"  {'its grant in ' * owner.is_space}{counted(len(tokens), 'token')}", "red")] if tokens else []
    rows += [Row(one_line(f"  {note}"), "red") for note in planned.notes]
    rows += [Row(f"  This copy is yours and stays: {path}", "yellow") for path in planned.backups]
    data = {**asdict(info), "tokens": [token.id for token in tokens], "backups": planned.backups}
    heading = Row("This will be erased for good:")
    if options.dry_run:
        return show(options, {"status": "dry run", **data}, [heading, *rows])
    if not options.yes:
        print_rows([heading, *rows], aside=True)
        if not agrees("Erase it?"):
            raise StoreError("Nothing was erased. Add --yes to agree.")
    memory.erase_all(revoke=True)
    return show(options, {"status": "erased", **data}, [Row("Erased:"), *rows] if options.yes else [Row("Erased.")])
