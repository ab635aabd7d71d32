"""The public surface, one promise a line: what ltm offers and the manual shows. Run it to write the list again."""

import asyncio
import dataclasses
import inspect
import re
from string import Template

from command_reference import REFERENCE, arguments_of, commands, reference
from repository import ROOT

import ltm
import ltm.memories
from ltm.cli.replay.script import Script, Step
from ltm.roles.discovery import GROUP
from ltm.roles.role import _Fields
from ltm.server.app import create_app
from ltm.server.auth import Auth
from ltm.server.mcp import memory_server
from ltm.settings import VARIABLES

SURFACE = ROOT / "tests" / "released" / "surface.txt"


def surface():
    settings = (f"setting {name} {variable}" for name, variable in VARIABLES.items())
    return sorted({*_library(), *settings, *_files(), *_command_line(), *_http(), *_mcp()})


def _code_in(*pages):
    """What these pages of the manual set as code."""
    return " ".join(re.findall(r"```.*?```|`[^`]+`", " ".join(_read(f"docs/{page}.md") for page in pages), re.DOTALL))


def _read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def _library():
    shown = _code_in("reference/python", "reference/roles")
    words = set(re.findall(r"\w+", shown))
    for module in (ltm, ltm.memories):
        for name in module.__all__:
            thing, label = getattr(module, name), f"python {module.__name__}.{name}"
            if dataclasses.is_dataclass(thing):
                yield from (f"{label}.{field.name}" for field in dataclasses.fields(thing) if field.name in words)
            is_called = re.search(rf"(?<![\w.]){name}\((?!PromptMemory)", shown) and not dataclasses.is_dataclass(thing)
            yield label + (_signature(thing, shown, name) if is_called else "")
            ours = [base for base in getattr(thing, "__mro__", ()) if base.__module__.startswith("ltm")]
            for member in {member for base in ours for member in vars(base) if member in words}:
                if inspect.isroutine(function := getattr(thing, member)):
                    is_shown = re.search(rf"(?<![\w.]){member}\(|{name}\.{member}\(", shown)
                    yield from [f"{label}.{member}{_signature(function, shown, member)}"] if is_shown else []
                elif re.search(rf"\| `{member}` \|", _read("docs/reference/python.md")):
                    yield f"{label}.{member}"


def _signature(function, shown, name):
    """With the arguments that the manual shows, and their defaults."""
    named = re.findall(r"\w+", " ".join(re.findall(rf"\b{name}\((?:[^()]|\(\))*\)", shown)))
    parameters = inspect.signature(function).parameters.values()
    kept = [each.replace(annotation=each.empty) for each in parameters if each.name in named and each.name != "self"]
    return f"{inspect.Signature(kept)}{' async' * inspect.iscoroutinefunction(function)}"


def _files():
    yield f"entry point {GROUP}"
    for label, model in (("replay ", Script), ("replay steps.", Step), ("role ", _Fields)):
        yield from (label + name for name in model.model_fields)
    for path in (ROOT / "prompts").glob("*.txt"):
        variables = sorted(Template(path.read_text(encoding="utf-8")).get_identifiers())
        yield " $".join([f"prompt {path.name}", *variables])


def _command_line():
    for name, parser in commands().items():
        yield f"command {name}"
        for owner, actions in zip((name, "*"), arguments_of(parser), strict=True):
            for action in actions:
                flags = action.option_strings or [action.metavar or action.dest]
                yield f"command {owner} {' '.join(flags)} {'|'.join(action.choices or ())}".strip()


def _http():
    with ltm.Memory(store="") as root:
        schema = create_app(root, Auth("token", "default", None, 1)).openapi_schema
    named = schema["components"]["schemas"]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            given = [each["name"] for each in operation.get("parameters", ()) if each["in"] != "path"]
            takes, gives = (
                _fields(body.get("content", {}).get("application/json", {}).get("schema", {}), named)
                for body in (operation.get("requestBody", {}), operation["responses"]["200"])
            )
            yield f"http {method.upper()} {path}({', '.join([*given, *takes])}) -> {', '.join(gives)}".rstrip(" ->")


def _fields(schema, named):
    schema = schema.get("anyOf", [schema])[0]
    return list((named[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema).get("properties", {}))


def _mcp():
    for tool in asyncio.run(memory_server(None).list_tools()):
        takes, gives = (", ".join(schema["properties"]) for schema in (tool.input_schema, tool.output_schema))
        yield f"mcp {tool.name}({takes}) -> {gives}"


if __name__ == "__main__":
    SURFACE.write_text("\n".join(surface()) + "\n", encoding="utf-8")
    REFERENCE.write_text(reference(), encoding="utf-8")
