"""The chat in a terminal: line editing and history from prompt_toolkit, streamed Markdown from rich."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner

from ltm.cli.chat.screen import Screen
from ltm.cli.output import Row, inert, print_rows
from ltm.memory_store.errors import StoreError
from ltm.memory_store.messages.input_history import InputHistory

_BRACKET_PASTES, _STOP_BRACKETING = "\x1b[?2004h", "\x1b[?2004l"


class TerminalScreen(Screen):
    is_interactive = True

    def __init__(self, history: InputHistory) -> None:
        self._history = history
        self._console = Console(highlight=False)
        self.reload_history()

    def banner(self, rows: list[Row]) -> None:
        print_rows(
            [Row("ltm: a chat that remembers", "bold"), *rows, Row("/help lists the commands; Ctrl-D leaves.\n", "dim")]
        )

    async def read(self, question: str = "") -> str | None:
        session: PromptSession[str] = PromptSession() if question else self._session
        prompt = f"{question} " if question else [("" if os.environ.get("NO_COLOR") else "bold ansicyan", "you> ")]
        try:
            # Memory catches up in the background, and its lines appear above the prompt.
            with patch_stdout(raw=True):
                return await session.prompt_async(prompt)  # type: ignore[arg-type]
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return None

    @contextmanager
    def reply(self) -> Iterator[Callable[[str], None]]:
        from markdown_it import MarkdownIt
        from rich.markdown import Markdown

        # rich's own parser takes text in angle brackets for HTML, and drops it.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
        pieces: list[str] = []

        def rendered() -> Markdown | Spinner:
            markdown = Markdown("", hyperlinks=False)  # a link shows where it leads
            markdown.parsed = parser.parse(inert("".join(pieces)))
            return markdown if pieces else waiting

        waiting = Spinner("dots", style="dim")
        try:
            with (
                _typing_held(),
                Live(get_renderable=rendered, console=self._console, refresh_per_second=8, transient=True),
            ):
                yield pieces.append
        finally:
            if pieces:
                self._console.print(rendered())
                self._console.print()

    @contextmanager
    def busy(self, label: str) -> Iterator[None]:
        with _typing_held(), self._console.status(f"[dim]{label}", spinner_style="dim"):
            yield

    def reload_history(self) -> None:
        keys = KeyBindings()
        keys.add("escape", "enter")(_new_line)
        self._session: PromptSession[str] = PromptSession(history=_KeptHistory(self._history), key_bindings=keys)


@contextmanager
def _typing_held() -> Iterator[None]:
    """Keep what is typed between prompts for the next one: unechoed, with Ctrl-D intact and a paste still one piece."""
    if sys.platform == "win32":  # its console already does
        yield
        return
    import termios
    import tty

    usual = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin, termios.TCSANOW)
    print(_BRACKET_PASTES, end="", flush=True)
    try:
        yield
    finally:
        print(_STOP_BRACKETING, end="", flush=True)
        termios.tcsetattr(sys.stdin, termios.TCSANOW, usual)


def _new_line(event: KeyPressEvent) -> None:
    event.current_buffer.insert_text("\n")


class _KeptHistory(History):
    def __init__(self, history: InputHistory) -> None:
        super().__init__()
        self._history = history

    def load_history_strings(self) -> Iterable[str]:
        with suppress(StoreError):
            return reversed(self._history.read())
        return []

    def store_string(self, string: str) -> None:
        """The chat keeps it, since masking a line takes the reply that it answers."""
