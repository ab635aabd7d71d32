"""The commands that read and change facts."""

from argparse import Namespace
from dataclasses import asdict
from datetime import time

from ltm.cli import erase_dialog, output
from ltm.cli.labels import given_labels
from ltm.cli.options import answer, open_target, parse_time, show, show_outcome
from ltm.cli.output import Row, print_rows
from ltm.memory_store.errors import InvalidInputError, ReadOnlyError, StoreError
from ltm.memory_store.records import Erasure


def run_add(options: Namespace) -> int:
    return show_outcome(options, open_target(options, may_be_new=True).add(options.texts, **given_labels(options)))


def run_list(options: Namespace) -> int:
    as_of, where = parse_time(options.as_of, time.max) if options.as_of else None, given_labels(options)
    facts = open_target(options).facts(as_of=as_of, expired=options.expired, **where)
    is_filtered = where or options.expired is not None
    return show(options, facts, output.fact_rows(facts), "No fact matches." if is_filtered else "Memory is empty.")


def run_update(options: Namespace) -> int:
    if not (changes := given_labels(options)) and options.text is None:
        raise InvalidInputError("Say what to change, with --text, --tag, --metadata or --expires.")
    return show_outcome(options, open_target(options).update(options.fact, text=options.text, **changes))


def run_forget(options: Namespace) -> int:
    return show_outcome(options, open_target(options).forget(options.fact))


def run_history(options: Namespace) -> int:
    changes = open_target(options).history(options.limit)
    return show(
        options, changes, output.change_rows(changes, in_a_space=bool(options.spaces)), "Nothing has changed yet."
    )


def run_why(options: Namespace) -> int:
    changes = open_target(options).why(options.fact)
    return show(options, changes, output.change_rows(changes, in_a_space=bool(options.spaces)))


def run_undo(options: Namespace) -> int:
    return show_outcome(options, open_target(options).undo(options.change))


def run_edit(options: Namespace) -> int:
    from ltm.cli.editor import open_in_editor

    return show_outcome(options, open_target(options, may_be_new=True).edit(open_in_editor))


def run_erase(options: Namespace) -> int:
    memory, include = open_target(options), list[str]()

    def planned() -> Erasure:
        return (
            memory.erase_all(dry_run=True) if options.all else memory.erase(options.fact, dry_run=True, include=include)
        )

    if options.include:
        include += erase_dialog.chosen(planned(), options.include.lower())
    whole = f", with all history and conversations of {output.one_line(str(memory.owner))}" if options.all else ""
    place = memory.location if memory.settings.store else memory.settings.home
    heading = Row(f"This will be erased for good from {place}{whole}:")
    if options.dry_run:
        shown = planned()
        return show(options, {"status": "dry run", **asdict(shown)}, [heading, *erase_dialog.rows(shown)])
    if memory.settings.incognito:
        raise ReadOnlyError()
    preview = None
    while not options.yes and preview is None:
        print_rows([heading, *erase_dialog.rows(shown := planned())], aside=True)
        reply = answer(erase_dialog.question(shown))
        if shown.word_still_in and erase_dialog.is_a_choice(reply):
            include += erase_dialog.chosen(shown, reply)
        elif reply in ("y", "yes"):
            preview = shown.preview
        else:
            raise StoreError("Nothing was erased. Add --yes to agree.")
    erased = memory.erase_all() if options.all else memory.erase(options.fact, include=include, preview=preview)
    rows = [Row("Erased:"), *erase_dialog.rows(erased, is_done=True)] if options.yes else [Row("Erased.")]
    return show(options, {"status": "erased", **asdict(erased)}, rows)


def run_pin(options: Namespace) -> int:
    memory = open_target(options)
    if options.fact is None:
        standing = memory.standing()
        return show(options, standing, output.fact_rows(standing), "No fact goes with every turn.")
    fact = memory.pin(options.fact)
    return show(
        options, {"status": "pinned", **asdict(fact)}, [Row(f"pinned: {output.described(fact, with_space=False)}")]
    )


def run_unpin(options: Namespace) -> int:
    fact = open_target(options).unpin(options.fact)
    return show(options, {"status": "unpinned", **asdict(fact)}, [Row(f"unpinned: {fact.text}")])
