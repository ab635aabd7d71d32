"""Where the chat reads and writes, and the plain form of it for pipes."""

import asyncio
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

from ltm.cli.output import Row, inert, print_rows


class Screen(Protocol):
    is_interactive: bool

    def banner(self, rows: list[Row]) -> None: ...

    async def read(self, question: str = "") -> str | None:
        """The next message, or the answer to `question`. None at the end of input."""

    def reply(self) -> AbstractContextManager[Callable[[str], None]]:
        """Yields a function that shows each piece of a reply."""

    def aside(self, rows: Iterable[Row]) -> None:
        """Show what is not part of the conversation."""

    def busy(self, label: str) -> AbstractContextManager[object]: ...

    def reload_history(self) -> None: ...


class PipeScreen:
    """One message a line; replies on standard output, and everything else on standard error."""

    is_interactive = False

    def banner(self, rows: list[Row]) -> None:
        self.aside(rows)

    async def read(self, question: str = "") -> str | None:
        self.aside([Row(question)] if question else [])
        loop = asyncio.get_running_loop()
        line: asyncio.Future[str] = loop.create_future()
        # Not the loop's own thread pool, which would wait for a line before letting the program end.
        threading.Thread(
            target=lambda: loop.call_soon_threadsafe(line.set_result, sys.stdin.readline()), daemon=True
        ).start()
        return (await line) or None

    @contextmanager
    def reply(self) -> Iterator[Callable[[str], None]]:
        pieces = []

        def show(piece: str) -> None:
            pieces.append(piece)
            print(inert(piece), end="", flush=True)

        try:
            yield show
        finally:
            print(end="\n" if pieces else "", flush=True)

    def aside(self, rows: Iterable[Row]) -> None:
        print_rows(rows, aside=True)

    def busy(self, label: str) -> AbstractContextManager[object]:
        return nullcontext()

    def reload_history(self) -> None:
        """Piped input has none."""
