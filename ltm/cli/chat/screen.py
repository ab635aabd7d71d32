"""Where the chat reads and writes. This plain form is for pipes, and `terminal.py` builds on it."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from ltm.cli.output import Row, inert, print_rows
from ltm.concurrency import in_background


class Screen:
    """One message a line; replies on standard output, and everything else on standard error."""

    is_interactive = False

    def banner(self, rows: list[Row]) -> None:
        self.aside(rows)

    async def read(self, question: str = "") -> str | None:
        """The next message, or the answer to `question`. None at the end of input."""
        self.aside([Row(question)] if question else [])
        return await in_background(sys.stdin.readline) or None

    @contextmanager
    def reply(self) -> Iterator[Callable[[str], None]]:
        """Yields a function that shows each piece of a reply."""
        pieces = []

        def show(piece: str) -> None:
            pieces.append(piece)
            print(inert(piece), end="", flush=True)

        try:
            yield show
        finally:
            print(end="\n" if pieces else "", flush=True)

    def aside(self, rows: Iterable[Row]) -> None:
        """Show what is not part of the conversation."""
        print_rows(rows, aside=not self.is_interactive)

    def busy(self, label: str) -> AbstractContextManager[object]:
        return nullcontext()

    def reload_history(self) -> None:
        """Piped input has none."""
