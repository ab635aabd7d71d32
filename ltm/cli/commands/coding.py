"""The commands that give coding agents and desktop programs a memory."""

import json
import os
import shlex
import shutil
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from ltm.cli.options import agrees, given_settings, show
from ltm.cli.output import Row, inert, one_line, print_rows, warn
from ltm.memory_store.errors import InvalidInputError, LtmError, StoreError, explained, needs_extra
from ltm.settings import VARIABLES, Settings, load_settings
from ltm.settings.sources import user_file

_WHERE = ("home", "store", "user", "spaces", "incognito", "cache", "embeddings", "embeddings_url")
_MODEL = ("base_url", "local", "model", "strategy", "context", "timeout", "prompts")


def run_hook(options: Namespace) -> int:
    """Always 0: any other status shows as an error on each turn, and 2 throws the user's prompt away."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting more takes longer than a search
    from ltm.coding.event import MOST_BYTES, read_event
    from ltm.coding.hook import handle

    try:
        event = read_event(sys.stdin.buffer.read(MOST_BYTES + 1))
        answer, is_late = handle(event, given_settings(options))
    except Exception as error:
        warn(explained(error))
        return 0
    added = {"hookSpecificOutput": {"hookEventName": event.hook_event_name, "additionalContext": answer.context}}
    told = {"systemMessage": "\n".join(f"ltm: {inert(one_line(line))}" for line in answer.news)}
    if printed := (added if answer.context else {}) | (told if answer.news else {}):
        print(json.dumps(printed), flush=True)
    if is_late:
        os._exit(0)  # the interpreter would wait for that thread's work
    return 0


def run_setup(options: Namespace) -> int:
    from ltm.coding.clients import CLIENTS, Hooks
    from ltm.coding.settings_file import SettingsFile

    client = CLIENTS[options.client]
    path, is_a_hook = (options.file or client.path()).absolute(), isinstance(client.entry, Hooks)
    settings, command = None, []
    if not options.undo:
        if not is_a_hook and not (find_spec("mcp") and find_spec("fastapi")):
            raise LtmError(needs_extra(client.title, "server"))
        settings = load_settings(given_settings(options), dotenv=False)
        command = [*_program(), *client.entry.arguments, *_flags(settings, is_a_hook=is_a_hook)]
    try:
        file = SettingsFile(client, path)
        edit = file.undoing() if options.undo else file.adding(command)
        rows = [Row(line, "green" if line.startswith("+") else "red") for line in edit.diff]
        print_rows([Row(f"In {path}:", "bold"), *rows] if rows and not options.json else [])
        asks = sys.stdin.isatty() and not options.yes
        writes = bool(rows) and not options.dry_run and (not asks or agrees("Make this change?"))
        if writes:
            file.write(edit, is_undo=options.undo)
    except (OSError, StoreError) as error:
        raise StoreError(f"{path} was left as it is: {getattr(error, 'strerror', None) or error}") from None
    said = "Nothing was changed."
    if not rows:
        said = f"ltm is {'not' if options.undo else 'already'} set up in {path}."
    elif writes and options.undo:
        said = f"Removed from {client.title}. Your memory is unchanged."
    elif writes:
        said = f"Done. Start {client.title} again to use it. To undo: ltm setup {options.client} --undo"
        said += f" --file {shlex.quote(str(path))}" if options.file else ""
        if settings and is_a_hook:
            said += f"\nRecalled facts go to Claude with your prompts. {_who_learns(settings)}"
    status = "changed" if writes else "unchanged"
    return show(options, {"status": status, "path": str(path), "diff": edit.diff}, [Row(said)])


def _program() -> list[str]:
    """In full, since a desktop program has another PATH than the shell."""
    script = shutil.which("ltm", path=sysconfig.get_path("scripts"))
    return [Path(script).as_posix()] if script else [Path(sys.executable).as_posix(), "-P", "-m", "ltm"]


def _flags(settings: Settings, *, is_a_hook: bool) -> Iterator[str]:
    """So that the client opens the memory that this command would. It reads the user's settings file by itself."""
    from ltm.settings.portable import without_secrets

    for name in _WHERE + _MODEL * is_a_hook:
        variable, flag = VARIABLES[name], f"--{name.replace('_', '-')}"
        if (stated := settings.sources.get(variable)) is None:
            continue
        origin = settings.sources.origin(variable)
        # The shell's model stays the shell's to choose, with its key.
        if origin != "the command line" and (origin != "the environment" or name in _MODEL):
            continue
        value = getattr(settings, {"cache": "chosen_cache", "local": "stays_local"}.get(name, name))
        if name in ("store", "base_url", "embeddings_url") and without_secrets(stated) != stated.strip():
            raise InvalidInputError(
                f"{variable} may hold a password, which ltm will not write to another program's file. "
                f"Put it in {user_file()}, and run this again without it."
            )
        if name == "spaces":
            yield from (word for space, grant in value.items() for word in ("--space", f"{space}:{grant}"))
        elif isinstance(value, bool):
            yield from [flag] * value
        elif value is not None or (name == "store" and settings.sources.origin(variable) == "the command line"):
            yield from [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value or "")]


def _who_learns(settings: Settings) -> str:
    if settings.destination:
        return f"To learn, ltm sends prompts that may hold a fact to {settings.destination}."
    return "ltm learns on this machine, with a model that it downloads in the background on first use."
