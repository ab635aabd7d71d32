"""Reads a role's file, and imports the code that it names."""

import hashlib
import importlib
import importlib.util
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import yaml

from ltm.memory_store import files
from ltm.memory_store.errors import InvalidInputError, StoreError

FILE_BYTES = 1_000_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML lets the second `access:` win without a word."""
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} stands twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_settings(path: Path) -> Any:
    try:
        text = files.decode(files.read_bytes(path, limit=FILE_BYTES), path)
        return json.loads(text) if path.suffix.lower() == ".json" else yaml.load(text, _Loader)
    except StoreError as error:
        raise InvalidInputError(str(error)) from None
    except json.JSONDecodeError as error:
        raise InvalidInputError(f"{path}, line {error.lineno}, is not valid JSON: {error.msg}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInputError(f"{path}, line {line}, is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InvalidInputError(f"{path} cannot be read as settings: {str(error)[:200]}.") from None


def imported(reference: str, folder: Path, where: str) -> Any:
    """What `package.module.name`, `package.module:name` or `file.py:name` names. A file lies beside the role's."""
    module, _, name = reference.rpartition(":" if ":" in reference else ".")
    if not module or not name.isidentifier():
        raise InvalidInputError(f"{where}: write {reference!r} as package.module.name or file.py:name.")
    try:
        found = _from_file(folder / module) if module.endswith(".py") else importlib.import_module(module)
    except Exception as error:  # the user's module may raise anything
        raise InvalidInputError(f"{where}: cannot import {module} ({type(error).__name__}: {error}).") from error
    if not hasattr(found, name):
        offered = f"; it has {', '.join(found.__all__)}" if hasattr(found, "__all__") else ""
        raise InvalidInputError(f"{where}: {module} has no {name}{offered}.")
    return getattr(found, name)


def _from_file(path: Path) -> ModuleType:
    name = f"_ltm_role_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
