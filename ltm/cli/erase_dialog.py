"""Shows what an erasure would remove, and takes the user's answer. The command and the chat share it."""

import re
from collections.abc import Iterator

from ltm.cli.output import Row, quoted
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.records import Erasure


def rows(erasure: Erasure, *, is_done: bool = False) -> Iterator[Row]:
    for label, items in (
        ("fact", erasure.facts),
        ("earlier version", erasure.earlier_versions),
        ("message", erasure.messages),
        ("file", erasure.files),
    ):
        yield from (Row(f"  {label}: {quoted(str(item))}", "red") for item in items)
    for text in erasure.still_mentioned_in:
        yield Row(f"  Another fact repeats it, and stays unless you erase it too: {quoted(text)}", "yellow")
    for path in erasure.backups:
        yield Row(f"  This copy is yours and stays, but it may hold it: {path}", "yellow")
    if erasure.word_still_in:
        fate = "To remove one, erase its words" if is_done else "They stay unless you include them"
        yield Row(f"These may be about it too. {fate}:", "yellow")
    yield from (Row(f"  {n}. {quoted(text)}", "yellow") for n, text in enumerate(erasure.word_still_in, 1))
    yield from (Row(note, "yellow") for note in erasure.notes)


def question(erasure: Erasure) -> str:
    return "Erase it? [y/N, or numbers or 'all' to include]" if erasure.word_still_in else "Erase it? [y/N]"


def is_a_choice(answer: str) -> bool:
    return bool(re.fullmatch(r"all|\d{1,9}([ ,]+\d{1,9})*", answer))


def chosen(erasure: Erasure, answer: str) -> list[str]:
    """The unsure texts that an answer such as "1 3" or "all" includes."""
    near = erasure.word_still_in
    if answer == "all":
        return list(near)
    numbers = [int(number) for number in re.findall(r"\d+", answer)] if is_a_choice(answer) else [0]
    if not all(1 <= number <= len(near) for number in numbers):
        offered = f"numbers from 1 to {len(near)}, or all" if near else "nothing, since nothing is unsure"
        raise InvalidInputError(f"You can include {offered}. Nothing was erased.")
    return [near[number - 1] for number in numbers]
