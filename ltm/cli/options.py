"""What the commands have in common: opening the memory, asking, and showing a result as text or as JSON."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from ltm.cli import output
from ltm.cli.output import Row, print_rows, warn
from ltm.memory import Memory
from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError, NotFoundError, StoreError, type_of
from ltm.memory_store.records import Conversation, Outcome
from ltm.settings import VARIABLES
from ltm.settings.sources import Sources


def given_settings(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name, None) for name in VARIABLES}
    if given["home"] is None and options.default_home:
        sources = Sources({"LTM_STORE": given["store"]})
        if sources.get("LTM_HOME") is None and not sources.get("LTM_STORE"):
            given["home"] = options.default_home
    return given


def open_memory(options: Namespace, *, dotenv: bool = True) -> Memory:
    return Memory(notify=warn, trace=trace if options.verbose else None, dotenv=dotenv, **given_settings(options))


def open_for_reading(options: Namespace) -> Memory:
    """The user's memory with its spaces. A misspelt one would leave out what it holds without a word."""
    memory = open_memory(options)
    for name in memory.settings.spaces:
        _require_known(memory.space(name))
    return memory


def open_target(options: Namespace, *, may_be_new: bool = False) -> Memory:
    """The space that `--space` names, or else the user's own memory. LTM_SPACES never sends a write to a space."""
    memory = open_memory(options)
    if not options.spaces:
        return memory
    if len(memory.settings.spaces) > 1:
        raise InvalidInputError(f"ltm {options.command} works on one space at a time.")
    space = memory.space(*memory.settings.spaces)
    if not may_be_new:
        _require_known(space)
    elif not space.exists():
        print_rows([Row(f'"{space.owner.name}" is a new space.', "dim")], aside=True)
    return space


def command_for(memory: Memory, name: str) -> str:
    """For a hint: the command with the flags that make it work on this memory."""
    return f"ltm {name}{memory.settings.place_flag}{memory.owner.flag}"


def _require_known(space: Memory) -> None:
    if not space.exists():
        raise NotFoundError(
            f'Unknown space "{space.owner.name}". ltm spaces lists them, and ltm add --space starts one.'
        )


def read_piped_or(path: Path) -> str:
    """The text of a file, or of standard input for `-`."""
    data = sys.stdin.buffer.read(limits.FILE_BYTES + 1) if str(path) == "-" else files.read_bytes(path)
    if len(data) > limits.FILE_BYTES:
        raise StoreError(f"The input is larger than the limit of {limits.FILE_BYTES // 10**6} MB.")
    return files.decode(data, path)


def trace(speaker: str, said: str) -> None:
    print_rows([Row(f"  [{speaker}] " + said.replace("\n", "\n    "), "dim")], aside=True)


def parse_time(value: str, time_of_a_bare_date: time) -> datetime:
    try:
        is_bare = len(value) <= len("2026-03-10")
        return (
            datetime.combine(date.fromisoformat(value), time_of_a_bare_date)
            if is_bare
            else datetime.fromisoformat(value)
        )
    except ValueError:
        raise InvalidInputError(
            f"{value!r} is not an ISO date or time, such as 2026-03-10 or 2026-03-10T14:30."
        ) from None


def print_json(value: object) -> None:
    from ltm.memory_store.transfer.export import to_json

    print(to_json(value))


def find_conversation(memory: Memory, start_of_id: str) -> Conversation:
    kept = memory.conversations()
    exact = [conversation for conversation in kept if conversation.session == start_of_id]
    found = exact or [each for each in kept if each.session.startswith(start_of_id)]
    if not kept:
        raise NotFoundError("No conversation is kept.")
    if len(found) != 1:
        problem = f"{len(found)} conversations have" if found else "No conversation has"
        listing = command_for(memory, "conversations")
        raise NotFoundError(f'{problem} an id that begins with "{start_of_id}". {listing} lists them.')
    return found[0]


def find_resumable(memory: Memory, start_of_id: str, *, by_a_role: bool, besides: str = "") -> Conversation:
    """With no id, the latest. A role's own memory goes on only with a role, and only if it is that of one chat."""
    from ltm.memories.scopes import chat_of

    closed = {name for name in memory.role_sessions() if not (by_a_role and chat_of(name))}
    if not start_of_id:
        others = [each for each in memory.conversations() if each.session not in closed]
        if others := [each for each in others if besides not in (each.session, chat_of(each.session))]:
            return others[-1]
        raise NotFoundError("No conversation is kept that this chat can go on with.")
    if (found := find_conversation(memory, start_of_id)).session in closed:
        raise InvalidInputError(f'"{found.session}" is a role\'s own memory. Chat with that role, by --role.')
    return found


def show_outcome(options: Namespace, outcome: Outcome) -> int:
    return show(options, {"status": outcome.status, **asdict(outcome)}, output.outcome_rows(outcome))


def show(options: Namespace, data: object, rows: Iterable[Row], if_empty: str = "") -> int:
    if options.json:
        print_json(data)
    elif data:
        print_rows(rows)
    else:
        print_rows([Row(if_empty, "dim")], aside=True)
    return 0


def agrees_to_held(options: Namespace, outcome: Outcome) -> bool:
    if not options.yes:
        print_rows(output.outcome_rows(Outcome(held=outcome.held)), aside=True)
    return options.yes or agrees("Go ahead?")


def not_agreed(options: Namespace, outcome: Outcome, rows: Iterable[Row]) -> int:
    """`rows` tell what was done all the same."""
    error = StoreError("What needs your yes was not done. Add --yes to agree.")
    failure = {"status": "failed", "error": {"type": type_of(error), "message": str(error)}}
    show(options, failure | asdict(outcome), rows)
    warn(str(error))
    return 1


def agrees(question: str) -> bool:
    return answer(f"{question} [y/N]") in ("y", "yes")


def answer(question: str) -> str:
    print(f"{question} ", end="" if sys.stdin.isatty() else "\n", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower()
