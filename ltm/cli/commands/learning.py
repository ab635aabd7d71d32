"""The commands that run the manager."""

import sys
from argparse import Namespace
from dataclasses import asdict, replace
from datetime import time
from pathlib import Path
from typing import Any

from ltm.cli import output
from ltm.cli.labels import given_labels
from ltm.cli.options import (
    agrees,
    agrees_to_held,
    answer,
    command_for,
    given_settings,
    not_agreed,
    open_target,
    parse_time,
    print_json,
    read_piped_or,
    show,
    show_outcome,
)
from ltm.cli.output import Row, print_rows, warn
from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.records import Outcome


def run_learn(options: Namespace) -> int:
    said = sys.stdin.read(limits.MESSAGE_CHARS + 1) if options.text == "-" else options.text
    said = _messages(options.messages) if options.messages else said
    with open_target(options, may_be_new=True) as memory:
        outcome = memory.learn(said, parse_time(options.at, time(12)) if options.at else None, **given_labels(options))
        if outcome.held:
            if not agrees_to_held(options, outcome):
                return not_agreed(options, outcome, output.outcome_rows(replace(outcome, held=()), quiet=True))
            outcome = replace(outcome, held=()) + memory.approve(outcome)
    return show_outcome(options, outcome)


def _messages(path: Path) -> list[Any]:
    """A list, JSON Lines, or the body of a chat request."""
    from ltm.memory_store.transfer.json_stream import parse_json_items

    try:
        items = parse_json_items(read_piped_or(path))
    except InvalidInputError as error:
        raise InvalidInputError(f"Cannot learn from {path}: {error}") from None
    inside = items[0].get("messages") if len(items) == 1 and isinstance(items[0], dict) else None
    return inside if isinstance(inside, list) else items


def run_reflect(options: Namespace) -> int:
    with open_target(options) as memory:
        plan = memory.reflect()
    asks = not options.yes and not options.dry_run
    if asks or not options.json:
        print_rows(output.revision_rows(plan.revisions), aside=options.json)
    for pair in plan.questions if asks and sys.stdin.isatty() else ():
        print_rows(
            [Row("These disagree:"), *(Row(f"  {n}. {output.one_line(t)}") for n, t in enumerate(pair, 1))], aside=True
        )
        if (choice := answer("Which holds? [1, 2, or Enter to keep both]")) in ("1", "2"):
            plan = plan.answered(pair[int(choice) - 1])
    agreed = bool(plan.revisions) and (options.yes or (asks and agrees("Make these changes?")))
    outcome = memory.approve(plan) if agreed else Outcome()
    rows = [
        Row(f'These disagree, and both stay: "{first}" and "{second}"', "yellow") for first, second in plan.questions
    ]
    outcome = Outcome(notes=plan.notes, usage=plan.usage) + outcome
    rows += [Row(note, "yellow") for note in outcome.notes]
    unmade = "Nothing was changed. Add --yes to agree." if plan.revisions else "There is nothing to tidy."
    rows.append(Row(f"Done. {command_for(memory, 'undo')} reverses all of it." if outcome.edits else unmade))
    status = "dry run" if options.dry_run else "not agreed" if plan.revisions and not agreed else outcome.status
    return show(options, {"status": status, **asdict(plan), **asdict(outcome)}, rows)


def run_extract(options: Namespace) -> int:
    from ltm.memory import extract
    from ltm.memory_store.transfer.json_stream import parse_json_items

    try:
        given, *more = parse_json_items(read_piped_or(options.file)) or [None]
        if more or not isinstance(given, dict) or "chat_history" not in given:
            raise InvalidInputError("expected one JSON object with `chat_history`, `memories` and `is_talk`.")
        settings = {name: value for name, value in given_settings(options).items() if name not in ("home", "user")}
        memories, is_talk = given.get("memories") or [], given.get("is_talk")
        print_json(
            extract(given["chat_history"], memories, False if is_talk is None else is_talk, notify=warn, **settings)
        )
    except InvalidInputError as error:
        raise InvalidInputError(f"Cannot extract from {options.file}: {error}") from None
    return 0


def run_profile(options: Namespace) -> int:
    filled = open_target(options).profile(files.decode(files.read_bytes(options.template), options.template))
    return show(options, {"longterm_memory_space": filled}, [Row(filled)])
