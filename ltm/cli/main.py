"""The command line: its commands and flags, and how errors become exit codes."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ltm.cli import commands
from ltm.cli.labels import add_filter_flags, add_label_flags
from ltm.cli.options import print_json
from ltm.cli.output import warn
from ltm.memory_store.errors import InvalidInputError, LtmError, type_of
from ltm.memory_store.limits import CONTEXT_TOKENS
from ltm.settings import STRATEGIES

_FACT: dict[str, Any] = {"metavar": "ID_OR_TEXT", "help": "a fact's id, its text, or words that only it holds"}


def main(arguments: Sequence[str] | None = None, default_home: Path | None = None) -> int:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # facts are Unicode, whatever the locale says
            stream.reconfigure(encoding="utf-8", errors="surrogateescape" if stream is sys.stdin else "replace")
    parser = build_parser()
    try:
        options = parser.parse_args(arguments)
    except SystemExit as refusal:
        # To Claude Code, status 2 means "throw the user's prompt away".
        if refusal.code == 2 and list(sys.argv[1:] if arguments is None else arguments)[:1] == ["hook"]:
            return 1
        raise
    if options.command is None:
        parser.print_help(sys.stderr)
        return 2
    options.default_home = default_home
    try:
        status = int(options.run(options) or 0)
        sys.stdout.flush()
        return status
    except LtmError as error:
        warn(str(error))
        if getattr(options, "json", False):
            print_json({"status": "failed", "error": {"type": type_of(error), "message": str(error)}})
        return 2 if isinstance(error, InvalidInputError) else 1
    except KeyboardInterrupt:
        warn("Interrupted.")
        return 130
    except BrokenPipeError:  # as in `ltm list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ltm", description="Long-term memory for chat agents. Start with: ltm chat")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    shared = _settings_flags()

    def command(name: str, summary: str, *, json: bool = True) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(name, help=summary, description=summary, parents=[shared], allow_abbrev=False)
        sub.set_defaults(run=commands.RUN[name])
        if json:
            sub.add_argument("--json", action="store_true", help="print JSON and nothing else")
        return sub

    chat = command("chat", "talk to an assistant that remembers; piped input is one message a line", json=False)
    chat.add_argument(
        "--resume", nargs="?", const="", metavar="ID", help="go on with the last conversation, or this one"
    )
    chat.add_argument("--role", metavar="NAME", help="talk to this role; ltm roles lists them")
    chat.add_argument("--task", metavar="ID", help="for a role that keeps memory by task")
    chat.add_argument(
        "--learn", choices=("turn", "end"), default="turn", help="learn after each turn (the default), or at the end"
    )
    command("doctor", "check the settings, the model, the downloads and the store; it changes no memory")
    command("roles", "list the roles of the roles folder and of installed packages")

    reflect = command("reflect", "tidy the memory: duplicates, contradictions, compound facts, past plans, interests")
    agreement = reflect.add_mutually_exclusive_group()
    agreement.add_argument("--yes", action="store_true", help="do not ask first")
    agreement.add_argument("--dry-run", action="store_true", help="only show what would change")

    extract = command("extract", "print what a conversation adds to a list of memories; nothing is stored")
    extract.add_argument("file", type=Path, metavar="FILE", help="JSON, or - for standard input")
    profile = command("profile", "print an XML template, filled from the facts")
    profile.add_argument("--template", type=Path, metavar="FILE", required=True, help="XML with ${fields}")

    search = command("search", "find the facts, or the messages, that are relevant to QUERY")
    search.add_argument("query", metavar="QUERY", nargs="+", help="a question, or a few words")
    search.add_argument("-k", type=int, default=10, metavar="N", help="at most N hits (default: 10)")
    search.add_argument("--messages", action="store_true", help="search kept conversations, not facts")
    add_filter_flags(search)
    context = command("context", "print what to put in a prompt for MESSAGE: the standing facts and what is relevant")
    context.add_argument("message", metavar="MESSAGE", help="the message, or - to read it from standard input")
    context.add_argument(
        "--budget", type=int, default=CONTEXT_TOKENS, metavar="N", help=f"at most N tokens (default: {CONTEXT_TOKENS})"
    )
    add_filter_flags(context)

    conversations = command("conversations", "list the kept conversations, or show or delete one")
    conversations.add_argument("session", nargs="?", metavar="ID", help="its id, or the start of it")
    conversations.add_argument("--delete", action="store_true", help="delete that conversation for good")
    conversations.add_argument("--yes", action="store_true", help="do not ask first; ID must then be whole")

    pin = command("pin", "have a fact go with every chat turn; alone, list the facts that do")
    pin.add_argument("fact", nargs="?", **_FACT)
    command("unpin", "have a fact recalled only when it is relevant to a message").add_argument("fact", **_FACT)

    learn = command("learn", "do to memory what a chat turn does when you say TEXT")
    said = learn.add_mutually_exclusive_group(required=True)
    said.add_argument("text", nargs="?", metavar="TEXT", help="the message, or - to read it from standard input")
    said.add_argument(
        "--messages", type=Path, metavar="FILE", help="a list of chat messages in JSON; - for standard input"
    )
    learn.add_argument("--at", metavar="ISO", help="when it was said, such as 2026-03-10T10:00")
    learn.add_argument("--yes", action="store_true", help="agree to the changes that would wait for a yes")
    add_label_flags(learn)

    queue = command("queue", "show what waits to be learned in the background and what came of it; or learn it now")
    queue.add_argument("action", nargs="?", choices=("list", "retry", "discard"), default="list", help="default: list")
    queue.add_argument("id", nargs="?", metavar="ID", help="which message to discard")

    add = command("add", "store each TEXT as typed, with no model")
    add.add_argument("texts", metavar="TEXT", nargs="+", help="one fact each")
    add_label_flags(add)
    update = command("update", "change a fact's text, tags, metadata or expiry")
    update.add_argument("fact", **_FACT)
    update.add_argument("--text", help="its new text")
    add_label_flags(update, replacing=True)
    listing = command("list", "show the facts, in the file's order")
    listing.add_argument("--as-of", metavar="DATE", help="as they were at this time, or at the end of this day")
    add_filter_flags(listing)
    listing.add_argument(
        "--expired", action=argparse.BooleanOptionalAction, help="only those that have expired, or only the others"
    )
    command("forget", "take a fact out of memory; undo brings it back").add_argument("fact", **_FACT)
    command("history", "show the changes as diffs").add_argument(
        "-n", "--limit", type=int, metavar="N", help="only the last N"
    )
    command("why", "show where a fact came from and what it replaced").add_argument("fact", **_FACT)
    undo = command("undo", "reverse the last change, or a named one")
    undo.add_argument("change", nargs="?", metavar="CHANGE", help="a number from ltm history, or a fact's id")
    command("edit", "open the memory in $VISUAL or $EDITOR, and merge with what changed meanwhile")

    erase = command("erase", "remove every trace of a fact, for good")
    what = erase.add_mutually_exclusive_group(required=True)
    what.add_argument("fact", nargs="?", **_FACT)
    what.add_argument("--all", action="store_true", help="everything that is kept for this user")
    agreement = erase.add_mutually_exclusive_group()
    agreement.add_argument("--yes", action="store_true", help="do not ask first")
    agreement.add_argument("--dry-run", action="store_true", help="only show what would go")
    erase.add_argument("--include", metavar="NUMBERS", help="also what the preview is unsure of: 1,3 or all")

    for name, one in (("users", "user"), ("spaces", "space")):
        owners = command(name, f"list the {name} with their counts, or erase one whole")
        owners.add_argument("action", nargs="?", choices=("list", "erase"), default="list", help="default: list")
        owners.add_argument("name", nargs="?", metavar="NAME", help=f"which {one}")
        agreement = owners.add_mutually_exclusive_group()
        agreement.add_argument("--yes", action="store_true", help="do not ask first")
        agreement.add_argument("--dry-run", action="store_true", help="only show what would go")

    export = command("export", "write the memory out")
    export.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default: standard output")
    export.add_argument("-o", "--output", type=Path, metavar="FILE", help="the same as FILE")
    export.add_argument(
        "--format", choices=("pipe", "json", "csv", "markdown"), help="default: by FILE's suffix, or pipe"
    )

    importing = command("import", "add facts and conversations from notes, a list or another program's export")
    importing.add_argument("files", nargs="+", metavar="FILE", help="a file, an archive or a folder")
    importing.add_argument("--from-user", metavar="ID", help="whose to take, if the file holds several users' memories")
    importing.add_argument("--dry-run", action="store_true", help="show what would be added")
    importing.add_argument("--yes", action="store_true", help="also add the facts that would wait for a yes")
    importing.add_argument("--learn", action="store_true", help="also learn facts from the conversations; resumable")
    importing.add_argument("--encoding", help="for a file that is not Unicode, such as windows-1252")

    migrate = command("migrate", "copy all, or one --user or --space, from --home to PostgreSQL (--store) or back")
    migrate.add_argument("--to", choices=("postgres", "folder"), required=True, help="which of the two is the target")
    migrate.add_argument(
        "--replace", action="store_true", help="overwrite a memory there that differs, and copy what was erased there"
    )

    replay = command("replay", "play scripted conversations and check their expectations")
    replay.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a script, in YAML")
    replay.add_argument(
        "--in-place", action="store_true", help="use the real memory, as --home does, and not a scratch one"
    )
    mode = replay.add_mutually_exclusive_group()
    mode.add_argument(
        "--record", action="store_true", help="keep the models' answers in a .recording.json beside each FILE"
    )
    mode.add_argument("--playback", action="store_true", help="use those answers, with no model and no network")

    serve = command("serve", "serve the HTTP API, the OpenAI-compatible proxy, MCP and the web page", json=False)
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    serve.add_argument("--port", type=int, default=8765, metavar="N", help="default: 8765; 0 takes a free one")
    serve.add_argument(
        "--rate-limit", type=int, default=600, metavar="N", help="requests a minute for each user (default: 600)"
    )
    command("mcp", "serve one user's memory to an MCP client, over standard input and output", json=False)
    hook = command("hook", "answer one event of a coding agent: recall now, and learn in the background", json=False)
    hook.add_argument("client", choices=("claude-code",), help="whose event is on standard input, as JSON")
    setup = command("setup", "add ltm to a program's settings, as a hook or as an MCP server")
    setup.add_argument("client", choices=("claude-code", "claude-desktop", "codex", "cursor"), help="which program")
    setup.add_argument("--undo", action="store_true", help="take ltm out again")
    setup.add_argument("--file", type=Path, metavar="FILE", help="its settings file, if not the usual one")
    agreement = setup.add_mutually_exclusive_group()
    agreement.add_argument("--yes", action="store_true", help="do not ask first")
    agreement.add_argument("--dry-run", action="store_true", help="only show the change")
    token = command("token", "create, list or revoke the tokens that let a program act for one user")
    token.add_argument("action", nargs="?", choices=("create", "list", "revoke"), default="list", help="default: list")
    token.add_argument("subject", nargs="?", metavar="USER_OR_ID", help="whom to create one for, or which to revoke")
    token.add_argument("--name", help="what the token is for, to tell it from others")
    return parser


def _settings_flags() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(add_help=False)
    add = flags.add_argument_group("settings (also read from the environment, .env and your settings.env)").add_argument
    add("--home", metavar="FOLDER", help="the memory folder (LTM_HOME)")
    add("--store", metavar="URL", help="a postgresql:// URL, in place of the folder (LTM_STORE)")
    add("--user", metavar="NAME", help="whose memory (LTM_USER)")
    add(
        "--space",
        action="append",
        dest="spaces",
        metavar="NAME",
        help="the space to work on; in search or chat, one more to read (LTM_SPACES); in a token, a grant",
    )
    add("--base-url", metavar="URL", help="an OpenAI-compatible endpoint (OPENAI_BASE_URL; its key is OPENAI_API_KEY)")
    add("--local", action="store_true", default=None, help="the embedded model, whatever key or URL is set (LTM_LOCAL)")
    add("--model", metavar="NAME", help="the endpoint's model; or, embedded, a hub name or a GGUF file (LTM_MODEL)")
    add("--strategy", choices=STRATEGIES, help="how the manager works (LTM_STRATEGY)")
    add("--incognito", action="store_true", default=None, help="read memory and write nothing (LTM_INCOGNITO)")
    add("--context", metavar="TOKENS", help="the model's context size (LTM_CONTEXT)")
    add("--timeout", metavar="SECONDS", help="how long to wait for an endpoint (LTM_TIMEOUT)")
    add("--prompts", metavar="FOLDER", help="prompt files that replace the built-in ones (LTM_PROMPTS)")
    add("--cache", metavar="FOLDER", help="where models are kept (LTM_CACHE)")
    add("--roles", metavar="FOLDER", help="a folder of roles (LTM_ROLES)")
    add("--embeddings", metavar="MODEL", help="english, multilingual, off, a hub name or a folder (LTM_EMBEDDINGS)")
    add("--embeddings-url", metavar="URL", help="an endpoint that serves that model (LTM_EMBEDDINGS_URL)")
    add(
        "--keep-conversations",
        action=argparse.BooleanOptionalAction,
        help="whether the chat keeps what is said; it does by default (LTM_KEEP_CONVERSATIONS)",
    )
    add("-v", "--verbose", action="store_true", help="show what the agents say to each other")
    return flags


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"ltm {version('autogen-ltm')}")
        parser.exit()
