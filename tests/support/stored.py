"""What a memory holds, as a test sees it."""

import os
from contextlib import suppress
from pathlib import Path

from cluster import run_sql


def texts(memory, **options):
    return [fact.text for fact in memory.facts(**options)]


def all_bytes(folder):
    """Every file, and every row of the test's database if it has one."""
    kept = []
    for path in filter(Path.is_file, sorted(folder.rglob("*"))):
        with suppress(FileNotFoundError):  # a running server's journal comes and goes
            kept.append(path.read_bytes())
    return b"\n".join(kept + [row.encode() for row in all_rows(os.environ["LTM_STORE"])])


def assert_kept(home, *words):
    kept = all_bytes(home).lower()
    assert [word for word in words if word.lower().encode() not in kept] == []


def assert_no_trace(home, *words):
    left = all_bytes(home).lower()
    assert [word for word in words if word.lower().encode() in left] == []


def spoken(memory):
    return [(m.speaker, m.text) for each in memory.conversations() for m in memory.messages(each.session)]


def all_rows(url):
    tables = url and run_sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'ltm' ORDER BY 1")
    selects = [f"SELECT t::text FROM ltm.{name} t" for (name,) in tables if name != "migrations"]
    return sorted(row for (row,) in run_sql(url, " UNION ALL ".join(selects))) if selects else []
