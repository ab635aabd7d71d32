"""The commands that take files in and write them out."""

import sys
from argparse import Namespace
from dataclasses import asdict

from ltm.cli import text
from ltm.cli.shared import open_memory, show, show_outcome
from ltm.cli.text import Row
from ltm.memory_store import files
from ltm.memory_store.errors import InvalidInputError, StoreError
from ltm.memory_store.records import Outcome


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
        return show_outcome(options, outcome)
    rows = [
        *(Row(f"would add: {edit.after}") for edit in outcome.edits),
        *([Row(f"would keep {text.counted(outcome.messages, 'message')}")] if outcome.messages else []),
        *text.outcome_rows(Outcome((), outcome.known, outcome.notes), quiet=True),
    ]
    return show(options, {"status": "dry run", **asdict(outcome)}, rows)
