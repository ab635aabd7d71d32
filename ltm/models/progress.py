"""How slow work tells the user what it is doing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


class Reporter:
    """Notices go to `notify`; a progress bar goes to standard error."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self.notice = notify

    @contextmanager
    def task(self, label: str) -> Iterator[Advance]:
        """Yields a function that takes each finished share of the work; the shares add up to 1."""
        if not sys.stderr.isatty():
            yield self._by_quarters(label)
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
            task = progress.add_task(label, total=1)
            yield lambda share: progress.advance(task, share)

    def _by_quarters(self, label: str) -> Advance:
        done = 0.0

        def advance(share: float) -> None:
            nonlocal done
            before, done = done, done + share
            if int(done * 4) > int(before * 4) and done < 0.99:
                self.notice(f"{label}: {done:.0%}")

        return advance
