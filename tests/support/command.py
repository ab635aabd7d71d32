"""Runs the `ltm` command: in this process, which is quick, or in its own where that is the point of the test."""

import io
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import forked
import pytest

from ltm.cli.main import main


def run(arguments, stdin="", env=None, *, merged=False):
    """With `merged`, standard error goes to standard output, as in a terminal."""
    given, out, err = (
        io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", write_through=True) for data in (stdin.encode(), b"", b"")
    )
    with _environment(env or {}), patch.multiple(sys, stdin=given, stdout=out, stderr=out if merged else err):
        try:
            status = main(arguments)
        except SystemExit as refusal:  # from argparse
            status = refusal.code
    printed = (stream.buffer.getvalue().decode().replace("\r\n", "\n") for stream in (out, err))
    return subprocess.CompletedProcess(arguments, status, *printed)


@contextmanager
def _environment(variables):
    """`patch.dict` empties and refills it, which can crash a library's native thread that is reading it."""
    with pytest.MonkeyPatch.context() as patched:
        for name, value in variables.items():
            if os.environ.get(name) != value:
                patched.setenv(name, value)
        yield


def ltm(*arguments, stdin="", env=None, status=0):
    changed = [name for name, value in (env or {}).items() if os.environ.get(name) != value]
    assert not any(name.startswith(("PYTHON", "LC_")) for name in changed), "these need ltm_process"
    if any(name.startswith("HF_") for name in changed):  # these are read once a process
        return ltm_forked(*arguments, stdin=stdin, env=env, status=status)
    return _checked(run(list(map(str, arguments)), stdin, env), status)


def ltm_json(*arguments, **options):
    return json.loads(ltm(*arguments, "--json", **options).stdout)


def ltm_forked(*arguments, stdin="", env=None, status=0):
    """With no model loaded and nothing remembered from this process."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for path, text in zip(streams, (stdin, "", ""), strict=True):
            path.write_text(text, encoding="utf-8")
        process = forked.start(list(map(str, arguments)), os.environ | (env or {}), Path.cwd(), streams)
        process.join(120)
        printed = (path.read_text(encoding="utf-8") for path in streams[1:])
        return _checked(subprocess.CompletedProcess(arguments, process.exitcode, *printed), status)


def ltm_process(*arguments, stdin="", env=None, status=0, timeout=120):
    """In a new interpreter."""
    command, env = [sys.executable, "-m", "ltm", *map(str, arguments)], os.environ | (env or {})
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", env=env, timeout=timeout)
    return _checked(done, status)


def _checked(done, status):
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done
