"""What each command does: one call to `Memory`, shown as text or as JSON."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from datetime import date, datetime, time
from typing import Any

from ltm.cli import text
from ltm.cli.text import Row, print_rows, warn
from ltm.memory import Memory
from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError, NotFoundError, StoreError
from ltm.memory_store.records import ARTIFACTS, Conversation, Outcome
from ltm.settings import VARIABLES, is_set


def given_settings(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name, None) for name in VARIABLES}
    if given["home"] is None and options.default_home and not is_set("home"):
        given["home"] = options.default_home
    return given


def open_memory(options: Namespace) -> Memory:
    return Memory(notify=warn, trace=trace if options.verbose else None, **given_settings(options))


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
    from ltm.memory_store.exporting import to_json

    print(to_json(value))


def run_chat(options: Namespace) -> int:
    from ltm.cli.chat import chat

    with open_memory(options) as memory:
        return chat(memory, options.resume, options.role, options.task, options.learn)


def run_roles(options: Namespace) -> int:
    roles = open_memory(options).roles()
    listed = [{name: getattr(role, name) for name in ("name", "access", "description", "source")} for role in roles]
    width = max((len(role.name) for role in roles), default=0)
    rows = [Row(text.one_line(f"{role.name:{width}}  {role.access:5}  {role.description[:100]}")) for role in roles]
    return _show(options, listed, rows, "There are no roles. Name their folder with --roles or LTM_ROLES.")


def run_reflect(options: Namespace) -> int:
    with open_memory(options) as memory:
        plan = memory.reflect()
    asks = not options.yes and not options.dry_run
    if asks or not options.json:
        print_rows(text.revision_rows(plan.revisions), aside=options.json)
    for pair in plan.questions if asks and sys.stdin.isatty() else ():
        print_rows(
            [Row("These disagree:"), *(Row(f"  {n}. {text.one_line(t)}") for n, t in enumerate(pair, 1))], aside=True
        )
        if (choice := _answer("Which holds? [1, 2, or Enter to keep both]")) in ("1", "2"):
            plan = plan.answered(pair[int(choice) - 1])
    agreed = bool(plan.revisions) and (options.yes or (asks and _agrees("Make these changes?")))
    outcome = memory.approve(plan) if agreed else Outcome()
    rows = [
        Row(f'These disagree, and both stay: "{first}" and "{second}"', "yellow") for first, second in plan.questions
    ]
    rows += [Row(note, "yellow") for note in outcome.notes]
    unmade = "Nothing was changed. Add --yes to agree." if plan.revisions else "There is nothing to tidy."
    rows.append(Row("Done. ltm undo reverses all of it." if outcome.edits else unmade))
    status = "dry run" if options.dry_run else "not agreed" if plan.revisions and not agreed else outcome.status
    return _show(options, {"status": status, **asdict(plan), **asdict(outcome)}, rows)


def run_extract(options: Namespace) -> int:
    from ltm.extraction import extract
    from ltm.memory_store.json_items import json_items

    is_piped = str(options.file) == "-"
    data = sys.stdin.buffer.read(limits.FILE_BYTES + 1) if is_piped else files.read_bytes(options.file)
    if len(data) > limits.FILE_BYTES:
        raise StoreError(f"The input is larger than the limit of {limits.FILE_BYTES // 10**6} MB.")
    try:
        given, *more = [*json_items(files.decode(data, options.file))] or [None]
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
    filled = open_memory(options).profile(files.decode(files.read_bytes(options.template), options.template))
    return _show(options, {"longterm_memory_space": filled}, [Row(filled)])


def run_replay(options: Namespace) -> int:
    from ltm.cli.replay import replay_all

    return replay_all(options)


def run_learn(options: Namespace) -> int:
    said = sys.stdin.read(limits.MESSAGE_CHARS + 1) if options.text == "-" else options.text
    with open_memory(options) as memory:
        outcome = memory.learn(said, parse_time(options.at, time(12)) if options.at else None)
        if outcome.held:
            print_rows([] if options.yes else text.outcome_rows(Outcome(held=outcome.held)), aside=True)
            if not options.yes and not _agrees("Go ahead?"):
                _show_outcome(options, outcome) if outcome.edits else None
                raise StoreError("Nothing was removed. Add --yes to agree.")
            outcome = Outcome(outcome.edits, outcome.known, outcome.notes) + memory.approve(outcome)
    return _show_outcome(options, outcome)


def run_add(options: Namespace) -> int:
    return _show_outcome(options, open_memory(options).add(options.texts))


def run_list(options: Namespace) -> int:
    facts = open_memory(options).facts(as_of=parse_time(options.as_of, time.max) if options.as_of else None)
    return _show(options, facts, text.fact_rows(facts), "Memory is empty.")


def run_search(options: Namespace) -> int:
    memory, query = open_memory(options), " ".join(options.query)
    if options.messages:
        messages = memory.search_messages(query, options.k)
        return _show(options, messages, text.message_hit_rows(messages), "No message bears on that.")
    facts = memory.search(query, options.k)
    return _show(options, facts, text.fact_hit_rows(facts), "No fact bears on that. --messages searches conversations.")


def run_conversations(options: Namespace) -> int:
    memory = open_memory(options)
    if options.session is None and options.delete:
        raise InvalidInputError("Say which conversation to delete, by its id.")
    if options.session is None:
        kept = memory.conversations()
        return _show(options, kept, text.conversation_rows(kept), "No conversation is kept.")
    conversation = find_conversation(memory, options.session)
    if not options.delete:
        messages = memory.messages(conversation.session)
        return _show(options, messages, text.message_rows(messages))
    if not options.yes:
        print_rows([Row("This will be deleted for good:"), *text.conversation_rows([conversation])], aside=True)
        if not _agrees("Delete it?"):
            raise StoreError("Nothing was deleted. Add --yes to agree.")
    memory.forget_session(conversation.session)
    done = "Deleted. Facts that were learned from it stay; erase removes those."
    return _show(options, {"status": "deleted", **asdict(conversation)}, [Row(done)])


def find_conversation(memory: Memory, start_of_id: str) -> Conversation:
    """With no id, the latest."""
    kept = memory.conversations()
    exact = [conversation for conversation in kept if conversation.session == start_of_id]
    latest = [each for each in kept if not each.session.endswith(ARTIFACTS)][-1:]
    found = exact or [each for each in kept if each.session.startswith(start_of_id)] if start_of_id else latest
    if not kept:
        raise NotFoundError("No conversation is kept.")
    if len(found) != 1:
        problem = f"{len(found)} conversations have" if found else "No conversation has"
        raise NotFoundError(f'{problem} an id that begins with "{start_of_id}". ltm conversations lists them.')
    return found[0]


def run_pin(options: Namespace) -> int:
    memory = open_memory(options)
    if options.fact is None:
        standing = memory.standing()
        return _show(options, standing, text.fact_rows(standing), "No fact goes with every turn.")
    fact = memory.pin(options.fact)
    return _show(options, {"status": "pinned", **asdict(fact)}, [Row(f"pinned: {fact.text}")])


def run_unpin(options: Namespace) -> int:
    fact = open_memory(options).unpin(options.fact)
    return _show(options, {"status": "unpinned", **asdict(fact)}, [Row(f"unpinned: {fact.text}")])


def run_forget(options: Namespace) -> int:
    return _show_outcome(options, open_memory(options).forget(options.fact))


def run_history(options: Namespace) -> int:
    changes = open_memory(options).history(options.limit)
    return _show(options, changes, text.change_rows(changes), "Nothing has changed yet.")


def run_why(options: Namespace) -> int:
    changes = open_memory(options).why(options.fact)
    return _show(options, changes, text.change_rows(changes))


def run_undo(options: Namespace) -> int:
    return _show_outcome(options, open_memory(options).undo(options.change))


def run_edit(options: Namespace) -> int:
    from ltm.cli.editor import open_in_editor

    return _show_outcome(options, open_memory(options).edit(open_in_editor))


def run_erase(options: Namespace) -> int:
    memory = open_memory(options)
    if not options.yes:
        planned = memory.erase_all(dry_run=True) if options.all else memory.erase(options.fact, dry_run=True)
        print_rows([Row("This will be erased for good:"), *text.erasure_rows(planned)], aside=True)
        if not _agrees("Erase it?"):
            raise StoreError("Nothing was erased. Add --yes to agree.")
    erased = memory.erase_all() if options.all else memory.erase(options.fact)
    rows = [Row("Erased:"), *text.erasure_rows(erased)] if options.yes else [Row("Erased.")]
    return _show(options, {"status": "erased", **asdict(erased)}, rows)


def run_export(options: Namespace) -> int:
    from ltm.memory_store.exporting import FORMATS

    memory, path = open_memory(options), options.output or options.file
    by_suffix = {suffix: name for name, suffix in FORMATS.items()}.get(path.suffix.lower()) if path else None
    format_name = options.format or ("json" if options.json else by_suffix or "pipe")
    exported = memory.export(format_name)
    if path is None:
        sys.stdout.buffer.write(
            (text.inert(exported.replace("\r\n", "\n")) if sys.stdout.isatty() else exported).encode()
        )
        return 0
    if path.resolve() == memory.path.resolve() or (path.exists() and path.name in ("MemFile.txt", "memory.db")):
        raise InvalidInputError(f"{path} holds a memory itself. Export to another name.")
    try:
        # Without the mark, Excel reads a CSV file in a legacy encoding.
        with open(path, "wb", opener=files.private_opener) as file:
            file.write(exported.encode("utf-8-sig" if format_name == "csv" else "utf-8"))
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.") from error
    return 0


def run_import(options: Namespace) -> int:
    with open_memory(options) as memory:
        outcome = memory.import_file(
            options.file, dry_run=options.dry_run, encoding=options.encoding, learn=options.learn
        )
    if not options.dry_run:
        return _show_outcome(options, outcome)
    rows = [
        *(Row(f"would add: {edit.after}") for edit in outcome.edits),
        *([Row(f"would keep {text.counted(outcome.messages, 'message')}")] if outcome.messages else []),
        *text.outcome_rows(Outcome((), outcome.known, outcome.notes), quiet=True),
    ]
    return _show(options, {"status": "dry run", **asdict(outcome)}, rows)


def _show_outcome(options: Namespace, outcome: Outcome) -> int:
    return _show(options, {"status": outcome.status, **asdict(outcome)}, text.outcome_rows(outcome))


def _show(options: Namespace, data: object, rows: Iterable[Row], if_empty: str = "") -> int:
    if options.json:
        print_json(data)
    elif data:
        print_rows(rows)
    else:
        print_rows([Row(if_empty, "dim")], aside=True)
    return 0


def _agrees(question: str) -> bool:
    return _answer(f"{question} [y/N]") in ("y", "yes")


def _answer(question: str) -> str:
    print(f"{question} ", end="" if sys.stdin.isatty() else "\n", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower()
