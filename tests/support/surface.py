"""Describes the public surface, one promise a line, and the commands. Run it to write both files again."""

import argparse
import asyncio
import dataclasses
import inspect
from string import Template

from repository import ROOT

import ltm
import ltm.memories
from ltm.cli.main import build_parser
from ltm.cli.replay.script import Script, Step
from ltm.conversation_api import Memorized
from ltm.roles.discovery import GROUP
from ltm.roles.role import _Fields
from ltm.server.app import create_app
from ltm.server.auth import Auth
from ltm.server.mcp import memory_server
from ltm.settings import VARIABLES

SURFACE = ROOT / "tests" / "released" / "surface.txt"
REFERENCE = ROOT / "docs" / "reference.md"
# Nothing describes these to a program, so each is found where the source spells it.
SPELT_OUT = {
    "setting LTM_TOKEN": "ltm/server/run.py",
    "setting LTM_REDIS_PASSWORD": "memory_store/messages/role_history.py",
    "header x-ltm-job": "ltm/server/openai_api/routes.py",
}


def surface():
    settings = (f"setting {name} {variable}" for name, variable in VARIABLES.items())
    spelt = (line for line, path in SPELT_OUT.items() if f'"{line.split()[1]}"' in (ROOT / path).read_text("utf-8"))
    return sorted({*_library(), *settings, *spelt, *_files(), *_command_line(), *_http(), *_mcp()})


def _files():
    yield f"entry point {GROUP}"
    for label, model in (("replay ", Script), ("role ", _Fields)):
        yield from (label + name for name in model.model_fields)
    yield from (f"replay steps.{name}" for name in Step.model_fields)
    for path in (ROOT / "prompts").glob("*.txt"):
        yield f"prompt {path.name}"
        yield from (f"prompt {path.name} ${name}" for name in Template(path.read_text("utf-8")).get_identifiers())


def _library():
    yield from (f"python ltm.Memory.memorize gives {place}: {name}" for place, name in enumerate(Memorized._fields))
    for module in (ltm, ltm.memories):
        for name in module.__all__:
            thing, label = getattr(module, name), f"python {module.__name__}.{name}"
            if not inspect.isclass(thing):
                yield from _parameters(label, thing)
                continue
            yield label
            yield from (f"{label} is {base.__name__}" for base in thing.__mro__[1:] if _is_public(base))
            if dataclasses.is_dataclass(thing):
                yield from (f"{label}.{field.name}" for field in dataclasses.fields(thing))
            ours = {member for base in thing.__mro__ if base.__module__.startswith("ltm") for member in vars(base)}
            for member in ours:
                if not member.startswith("_") or (member == "__init__" and not dataclasses.is_dataclass(thing)):
                    yield from _parameters(f"{label}.{member}", getattr(thing, member))


def _is_public(kind):
    return kind.__name__ in (*ltm.__all__, *ltm.memories.__all__, "ValueError", "LookupError")


def _parameters(label, function):
    yield label + (" async" if inspect.iscoroutinefunction(function) else "")
    for place, each in enumerate(inspect.signature(function).parameters.values() if callable(function) else ()):
        position = f"{place}: " if each.kind == each.POSITIONAL_OR_KEYWORD else ""
        if each.name not in ("self", "cls"):
            yield f"{label}({position}{each.replace(annotation=each.empty)})"


def _commands():
    (group,) = (action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction))
    return group.choices


def _arguments(parser):
    """Its own, and the settings that every command takes."""
    positional, optional, settings = (group._group_actions for group in parser._action_groups)
    return positional + optional[1:], settings


def _command_line():
    for name, parser in _commands().items():
        yield f"command {name}"
        for owner, actions in zip((name, "*"), _arguments(parser), strict=True):
            for action in actions:
                for flag in action.option_strings or [action.metavar or action.dest]:
                    yield from (f"command {owner} {flag} {choice}".strip() for choice in action.choices or [""])
                    need = "required" if action.required else f"by default {action.default}"
                    yield f"command {owner} {flag} takes {1 if action.nargs is None else action.nargs}, {need}"


def _http():
    with ltm.Memory(store="") as root:
        app = create_app(root, Auth("token", "default", None, 1))
    schema = app.openapi_schema
    yield from (f"http {route.path}" for route in app.routes if getattr(route, "path", "") in ("/", "/mcp"))
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            yield (label := f"http {method.upper()} {path}")
            for each in operation.get("parameters", ()):
                yield from _field(f"{label} {each['in']} {each['name']}", each["schema"], each["required"])
            for side, body in (("takes", operation.get("requestBody", {})), ("gives", operation["responses"]["200"])):
                described = body.get("content", {}).get("application/json", {}).get("schema", {})
                yield from _fields(f"{label} {side} ", described, schema["components"]["schemas"])


def _fields(prefix, schema, named):
    schema = named[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    for inner in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from _fields(prefix, inner, named)
    for name, inner in schema.get("properties", {}).items():
        yield from _field(prefix + name, inner, name in schema.get("required", ()))
        yield from _fields(f"{prefix}{name}.", inner, named)


def _field(label, schema, is_required):
    for each in schema.get("anyOf", [schema]):
        kinds = each.get("enum") or [each.get("const") or each.get("type", "object")]
        yield from (f"{label}: {kind}{', required' * is_required}" for kind in kinds)


def _mcp():
    for tool in asyncio.run(memory_server(None).list_tools()):
        for side, schema in (("takes", tool.input_schema), ("gives", tool.output_schema)):
            yield from _fields(f"mcp {tool.name} {side} ", schema, schema.get("$defs", {}))


def reference():
    parts = ["# Command reference\n\nGenerated by `make reference`. [Commands](commands.md) explains them."]
    for name, parser in _commands().items():
        own, settings = _arguments(parser)
        parts += [f"## ltm {name}", f"{parser.description[0].upper()}{parser.description[1:]}.", _table(own)]
    return "\n\n".join(filter(None, [*parts, "## Flags of every command", _table(settings)])) + "\n"


def _table(actions):
    rows = []
    for action in actions:
        value = "" if action.nargs == 0 else action.metavar or "\\|".join(action.choices or [action.dest.upper()])
        value = {"?": f"[{value}]", "+": f"{value}..."}.get(action.nargs, value)
        rows.append(f"| `{' '.join(filter(None, [', '.join(action.option_strings), value]))}` | {action.help} |")
    return "\n".join(["| argument | meaning |", "| --- | --- |", *rows]) if rows else ""


if __name__ == "__main__":
    # A released line stays, so that the test fails for as long as its promise is broken.
    promised = SURFACE.read_text(encoding="utf-8").splitlines() if SURFACE.exists() else []
    SURFACE.write_text("\n".join(sorted({*promised, *surface()})) + "\n", encoding="utf-8")
    REFERENCE.write_text(reference(), encoding="utf-8")
