"""The commands that take memory in, write it out and move it."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict, replace

from ltm.cli import output
from ltm.cli.options import agrees, agrees_to_held, given_settings, not_agreed, open_memory, open_target, show
from ltm.cli.output import Row, warn
from ltm.memory_store import files
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.owners import Owner
from ltm.memory_store.records import Imported, Outcome
from ltm.settings import load_settings

_NAMED = 10


def run_export(options: Namespace) -> int:
    from ltm.memory_store.transfer.export import FORMATS

    memory, path = open_target(options), options.output or options.file
    by_suffix = {suffix: name for name, suffix in FORMATS.items()}.get(path.suffix.lower()) if path else None
    format_name = options.format or ("json" if options.json else by_suffix or "pipe")
    exported = memory.export(format_name)
    if path is None:
        sys.stdout.buffer.write(
            (output.inert(exported.replace("\r\n", "\n")) if sys.stdout.isatty() else exported).encode()
        )
        return 0
    is_the_memory = not memory.settings.store and path.resolve() == memory.path.resolve()
    if is_the_memory or (path.exists() and path.name in ("MemFile.txt", "memory.db")):
        raise InvalidInputError(f"{path} holds a memory itself. Export to another name.")
    replaces = path.is_file() and path.stat().st_size > 0
    if replaces and sys.stdin.isatty() and not agrees(f"{path} exists. Replace it?"):
        raise StoreError("Nothing was exported.")
    try:
        # Without the mark, Excel reads a CSV file in a legacy encoding.
        with open(path, "wb", opener=files.private_opener) as file:
            file.write(exported.encode("utf-8-sig" if format_name == "csv" else "utf-8"))
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.") from error
    output.print_rows([Row(f"{'Replaced' if replaces else 'Wrote'} {path}, as {format_name}.", "dim")], aside=True)
    return 0


def run_import(options: Namespace) -> int:
    with open_target(options, may_be_new=True) as memory:
        try:
            done = memory.import_file(
                options.files,
                dry_run=options.dry_run,
                encoding=options.encoding,
                learn=options.learn,
                from_user=options.from_user,
            )
        except KeyboardInterrupt:
            if not options.dry_run:
                warn("What was imported so far is kept. Run the same command again to go on.")
            raise
        if done.held and not options.dry_run:
            if not agrees_to_held(options, done):
                return not_agreed(options, done, _import_rows(done, dry_run=False))
            both = done + memory.approve(done)
            done = replace(done, edits=both.edits, known=both.known, notes=both.notes, held=())
    status = "dry run" if options.dry_run else done.status
    return show(options, {"status": status, **asdict(done)}, _import_rows(done, options.dry_run))


def _import_rows(done: Imported, dry_run: bool) -> Iterator[Row]:
    if dry_run:
        yield from (Row(f"would add: {output.one_line(edit.after or '')}") for edit in done.edits)
        yield from [Row(f"would keep {output.counted(done.messages, 'message')}")] * bool(done.messages)
        shown = Outcome(known=done.known, held=done.held)
    else:
        shown = Outcome(done.edits, done.known, messages=done.messages)
    if shown.held or shown.status != "nothing to save":  # the summary says that
        yield from output.outcome_rows(shown)
    formats = ", ".join(f"{name} ({output.counted(files, 'file')})" for name, files in done.formats.items())
    formats = next(iter(done.formats)) if sum(done.formats.values()) == 1 else formats
    facts = output.counted(sum(edit.before is None for edit in done.edits), "fact")
    added = f"{facts} and {output.counted(done.conversations, 'conversation')}"
    yield Row(
        f"Read as {formats}. {'Would add' if dry_run else 'Added'} {added}; {sum(done.skipped.values()):,} skipped.",
        "bold",
    )
    yield from (Row(f"  {note}", "yellow") for note in done.notes)


def run_migrate(options: Namespace) -> int:
    options.store = load_settings(given_settings(options)).store or ""  # both it and the folder are meant
    with open_memory(options) as memory:
        named = [Owner(name, is_space=True) for name in memory.settings.spaces if options.spaces]
        named += [Owner(options.user)] if options.user else []
        if len(named) > 1:
            raise InvalidInputError("Name one --user or one --space, or neither to copy all.")
        done = memory.migrate(options.to, named[0] if named else None, overwrite=options.replace)
    for user, problem in done.failed.items():
        warn(output.one_line(f"Not copied, {user}: {problem}"))
    counts = {
        "user": done.users,
        **({"space": done.spaces} if done.spaces else {}),
        "fact": done.facts,
        "message": done.messages,
    }
    held = ", ".join(output.counted(number, what) for what, number in (counts | {"token": done.tokens}).items())
    rows = [Row(f"Copied to {done.target} and verified: {held}.")]
    for label, users in (
        ("Of these, copied in this run", done.copied if done.already_there or options.replace else []),
        ("Not copied", list(done.failed)),
        ("Erased in the target since they were copied, so skipped without --replace", done.erased_since),
        ("Tokens revoked in the target since they were copied, so skipped without --replace", done.revoked_since),
        ("Only in the target, and left as they are", done.only_in_target),
        (
            "Grants left out, since the target has erased the space or has another space of that name",
            done.grants_left_out,
        ),
    ):
        names = ", ".join(users[:_NAMED]) + (f" and {len(users) - _NAMED:,} more" if users[_NAMED:] else "")
        rows += [Row(output.one_line(f"{label}: {names}."), "yellow")] if users else []
    rows += [Row(f"{done.source} still holds it all, and erasing in the target will not reach it.", "dim")]
    show(options, {"status": "failed" if done.failed else "verified", **asdict(done)}, rows)
    return int(bool(done.failed))
