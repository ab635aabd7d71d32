"""Many writers, killed writers, a full disk and a damaged database."""

import signal
import sqlite3
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from command import ltm
from stored import all_bytes, texts

from ltm import Memory, StoreError


def python(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        stdout=subprocess.PIPE,
        text=True,
        **options,
    )


def assert_in_agreement(home):
    """A disagreement would show as a hand edit, which nobody made."""
    memory = Memory()
    facts = texts(memory)
    assert {change.origin for change in memory.history()} == {"command"}
    assert sorted(edit.after for change in memory.history() for edit in change.edits) == sorted(facts)
    assert not list(home.glob("*.new"))
    return facts


def test_eight_processes_write_at_once(home):
    code = """
        import sys
        from ltm import Memory
        memory = Memory()
        for number in range(15):
            memory.add(f"Writer {sys.argv[1]} wrote {number}")
        print(memory.add("Rows on Sundays").status)
    """
    writers = [python(code, writer) for writer in range(8)]
    statuses = sorted(writer.communicate()[0].strip() for writer in writers)
    assert statuses == ["already known"] * 7 + ["saved"]
    expected = [f"Writer {writer} wrote {number}" for writer in range(8) for number in range(15)]
    assert sorted(assert_in_agreement(home)) == sorted([*expected, "Rows on Sundays"])


def test_threads_can_share_one_memory(home, memory):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(memory.add, [f"Fact {number}" for number in range(40)]))
    assert len(assert_in_agreement(home)) == 40


def test_a_writer_killed_at_any_line_leaves_the_old_or_the_new_memory(home):
    """A forked child is killed at the nth line that it runs of the write path, for every n."""
    code = """
        import itertools, os, signal, sys
        from ltm import Memory
        from ltm.memory_store import files
        from ltm.memory_store.backends.folder.storage import FolderStorage as Folder
        from ltm.memory_store.facts.journal import Journal
        # The functions themselves, so that renaming one cannot leave it out unnoticed.
        WRITE_PATH = [Folder.commit, Folder._save, files.write_durably, files.replace, files.sync_folder]
        WRITE_PATH += [Journal.record, Journal._insert, Journal._writing.__wrapped__]
        Memory().add("First")
        for fatal in itertools.count():
            if os.fork() == 0:
                lines = itertools.count()
                path = {function.__code__ for function in WRITE_PATH}
                def trace(frame, event, _):
                    if frame.f_code not in path:
                        return None
                    if next(lines) == fatal:
                        os.kill(os.getpid(), signal.SIGKILL)
                    return trace
                memory = Memory()
                sys.settrace(trace)
                memory.add(f"Fact {fatal}")
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.wait()[1])
            assert status in (0, -signal.SIGKILL)
            print(int(f"Fact {fatal}" in Memory().path.read_text()), end="", flush=True)
            if status == 0:
                break
    """
    writer = python(code)
    landed = writer.communicate()[0]
    assert writer.returncode == 0 and landed.count("0") > 20 and landed.count("1") > 2
    assert assert_in_agreement(home) == ["First", *(f"Fact {n}" for n, mark in enumerate(landed) if mark == "1")]


def test_a_killed_lock_holder_blocks_nobody(memory):
    holder = python(
        "from ltm import Memory; Memory()._wiring.store.storage.write(lambda *_: (print(flush=True), input()))",
        stdin=subprocess.PIPE,
    )
    assert holder.stdout.readline() == "\n"
    holder.send_signal(signal.SIGKILL)
    holder.communicate()
    assert holder.returncode == -signal.SIGKILL
    assert memory.add("User rows").status == "saved"


@pytest.mark.parametrize("room", [0, 100, 5_000, 20_000])
def test_a_full_disk_changes_nothing_and_memory_can_still_be_read(home, memory, room):
    memory.add("User keeps bees")
    before = memory.path.read_bytes()
    code = """
        import resource, sys
        from ltm import Memory, StoreError
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
        try:
            Memory().add("x" * 4000)
        except StoreError as error:
            print(error, [fact.text for fact in Memory().facts()])
    """
    output = python(code, room).communicate()[0]
    assert "Memory is as it was" in output and "['User keeps bees']" in output
    assert memory.path.read_bytes() == before
    assert assert_in_agreement(home) == ["User keeps bees"]


def test_an_editor_that_saves_during_a_write_loses_nothing(memory, monkeypatch):
    from ltm.memory_store import files

    memory.add("User keeps bees")
    write_durably = files.write_durably

    def write_as_an_editor_saves(path, data):
        monkeypatch.setattr(files, "write_durably", write_durably)
        memory.path.write_text("User keeps bees| User typed this|")
        write_durably(path, data)

    monkeypatch.setattr(files, "write_durably", write_as_an_editor_saves)
    memory.add("User rows")
    assert texts(memory) == ["User keeps bees", "User typed this", "User rows"]


def test_a_lost_database_costs_no_fact(home, memory):
    memory.add(["User keeps bees", "User rows"])
    (home / "memory.db").unlink()
    memory.forget("User rows")
    assert texts(memory) == ["User keeps bees"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"junk" * 500, lambda data: data[:5000], lambda data: data[:4096] + b"\xff" * (len(data) - 4096)],
)
def test_a_damaged_database_costs_no_fact_and_is_kept_aside(home, memory, notices, damage):
    memory.add(["User keeps bees", "User rows"])
    damaged = damage((home / "memory.db").read_bytes())
    (home / "memory.db").write_bytes(damaged)
    assert texts(Memory(incognito=True)) == ["User keeps bees", "User rows"]
    memory.add("User swims")
    assert texts(memory) == ["User keeps bees", "User rows", "User swims"]
    assert [path.read_bytes() for path in home.glob("memory.db.damaged-*")] == [damaged]
    assert "damaged" in notices[0] and "lost its tags, metadata and expiry" in notices[0]


def test_a_database_from_a_newer_version_is_refused_untouched(home, memory):
    memory.add("User keeps bees")
    with closing(sqlite3.connect(home / "memory.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = all_bytes(home)
    with pytest.raises(StoreError, match="newer"):
        memory.add("User rows")
    assert "Upgrade" in ltm("list", status=1).stderr
    assert all_bytes(home) == before


@pytest.mark.contract
def test_a_forked_process_can_use_the_memory_that_it_inherits(home):
    parent = python("""
        import multiprocessing
        from ltm import Memory
        memory = Memory()
        memory.add("Parent's")
        child = multiprocessing.get_context("fork").Process(target=memory.add, args=["Child's"])
        child.start()
        child.join()
    """)
    assert parent.wait() == 0 and texts(Memory()) == ["Parent's", "Child's"]


@pytest.mark.parametrize("method", ["open", "replace"])
def test_a_file_that_is_blocked_for_a_moment_as_on_windows_is_tried_again(memory, monkeypatch, method):
    memory.add("Keeps bees")
    real, refusals = getattr(Path, method), [PermissionError(13, "in use")] * 2

    def blocked(path, *arguments):
        if refusals and "MemFile" in path.name:
            raise refusals.pop()
        return real(path, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr("ltm.memory_store.files._PAUSES", (0, 0))
        patch.setattr(Path, method, blocked)
        memory.add("Sings")
    assert texts(memory) == ["Keeps bees", "Sings"] and not refusals
