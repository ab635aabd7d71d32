"""The two promises: released programs keep working, and released data opens whole. See tests/released/README.md."""

import itertools
import json
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import forked
import pytest
from cluster import run_sql
from command import ltm
from command_reference import REFERENCE, reference
from serving import eventually
from stored import all_rows
from surface import SURFACE, surface

from ltm import Memory, StoreError
from ltm.memory_store.backends.postgres import schema
from ltm.models.recording import Recording

RELEASES = [path for path in SURFACE.parent.iterdir() if path.is_dir()]
assert RELEASES, "without a sample, pytest would skip the tests below"
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def test_the_public_surface_is_the_promised_one():
    """A line may be added or may grow. One that goes breaks a program, and needs an upgrade step in CHANGELOG.md."""
    assert surface() == SURFACE.read_text(encoding="utf-8").splitlines(), "if this is meant, run: make reference"


def test_the_command_reference_is_current():
    assert REFERENCE.read_text(encoding="utf-8") == reference(), "run: make reference"


def holds(now, then):
    """Later versions may add fields."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


def rows_beside_the_export(log):
    pending = {message.text: role for message, role in log.pending().items()}
    return log.deleted(), pending, log.summary("agent_chef").text, log.redis_servers()


@each_release
@pytest.mark.contract
def test_a_released_memory_opens_whole(release, store, home):
    if store:
        run_sql(store, (release / "postgres.sql").read_text(encoding="utf-8"))
    else:
        shutil.copytree(release / "home", home)
    expected = json.loads((release / "expected.json").read_text(encoding="utf-8"))
    root = Memory()
    for user, export in expected["exports"].items():
        assert holds(json.loads(root.for_user(user).export("json")), export)
    assert root.api_tokens().find(expected["token"]).user == "Ines"
    assert root.users_with_queued_messages() == ["default"] and [job.said for job in root.queue().jobs()] == ["I sing"]
    assert root.input_history().read() == ["I moved to Porto"]
    rows = root._wiring.store.storage.read(lambda journal, _: rows_beside_the_export(journal.messages))
    assert rows == ({("autumn", "gone")}, {"Rye next": "chef"}, "They bake.", [("redis://redis.invalid", "default")])
    assert root.search("beekeeping")[0].text == "User keeps bees" and root.search_messages("hive")[0].id == "m1"
    assert root.undo(root.search("Porto")[0].id).edits[0].after == "User lives in Ghent"


@each_release
def test_a_released_export_is_imported(release, memory):
    export = json.loads((release / "expected.json").read_text(encoding="utf-8"))["exports"]["default"]
    Path("export.json").write_text(json.dumps(export))
    memory.import_file("export.json")
    again = json.loads(memory.export("json"))
    assert all(holds(again[part], export[part]) for part in ("facts", "pins", "conversations"))
    assert "I moved to Porto" in [change["said"] for change in again["history"]]


@each_release
def test_a_released_memory_file_opens_alone(release, home, memory):
    export = json.loads((release / "expected.json").read_text(encoding="utf-8"))["exports"]["default"]
    home.mkdir()
    shutil.copy(release / "home" / "MemFile.txt", home)
    assert [fact.text for fact in memory.facts()] == [fact["text"] for fact in export["facts"]]


@each_release
def test_a_released_recording_opens_whole_and_says_to_record_again(release):
    recording = release / "replay" / "shellfish.recording.json"
    assert Recording.load(recording).data == json.loads(recording.read_text(encoding="utf-8"))
    refusal = ltm("replay", "--playback", release / "replay" / "shellfish.yaml", status=1).stderr
    assert "does not fit what the agents ask now" in refusal and "--record" in refusal


def schema_of(path):
    with closing(sqlite3.connect(path)) as db:
        things = db.execute("SELECT type, name FROM sqlite_schema").fetchall()
        return {name: db.execute(f"SELECT * FROM pragma_{kind}_info(?)", [name]).fetchall() for kind, name in things}


@each_release
def test_a_migrated_database_has_the_tables_of_a_new_one(release, tmp_path):
    shutil.copytree(release / "home", tmp_path / "old")
    for name in ("old", "new"):
        Memory(tmp_path / name).add("User sails")
    assert schema_of(tmp_path / "old" / "memory.db") == schema_of(tmp_path / "new" / "memory.db")


@each_release
def test_a_folder_whose_upgrade_is_killed_at_any_statement_opens_whole(release, tmp_path):
    expected = json.loads((release / "expected.json").read_text(encoding="utf-8"))
    for statements in itertools.count():
        home = shutil.copytree(release / "home", tmp_path / str(statements))
        status = forked.upgrade_and_die(home, statements)
        memory = Memory(home)
        assert memory.api_tokens().find(expected["token"]).user == "Ines"
        assert holds(json.loads(memory.export("json")), expected["exports"]["default"])
        assert memory.add("User sails", tags=["sport"]).edits and memory.api_tokens().create("bo", None, {"a": "read"})
        if status != 9:
            break
    assert status == 0 and statements > 10


@each_release
@pytest.mark.postgres
@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_a_database_whose_upgrade_is_killed_half_way_opens_whole(release, store, monkeypatch):
    run_sql(store, (release / "postgres.sql").read_text(encoding="utf-8"))
    before, threads = all_rows(store), set(threading.enumerate())
    with monkeypatch.context() as patched:
        *earlier, last = schema.MIGRATIONS
        dying = f"{last} SELECT pg_terminate_backend(pg_backend_pid());"
        patched.setattr(schema, "MIGRATIONS", (*earlier, dying))
        with pytest.raises(StoreError), Memory() as memory:
            memory.facts()
        # A closed pool may be in the middle of another try, which must meet the same end.
        eventually(lambda: not any(t.name.startswith("pool-") for t in set(threading.enumerate()) - threads))
    assert all_rows(store) == before
    expected = json.loads((release / "expected.json").read_text(encoding="utf-8"))["exports"]["default"]
    assert holds(json.loads(Memory().export("json")), expected)


@each_release
def test_reading_released_tokens_leaves_their_file_as_it_is(release, home):
    shutil.copytree(release / "home", home)
    assert [token.spaces for token in Memory().api_tokens().all()] == [{}]
    assert (home / "tokens.db").read_bytes() == (release / "home" / "tokens.db").read_bytes()


@pytest.mark.parametrize("version", [1, 3])
def test_a_format_that_was_never_released_is_refused_and_left_alone(home, memory, version):
    memory.add("User rows")
    with closing(sqlite3.connect(home / "memory.db")) as db:
        db.execute(f"PRAGMA user_version = {version}")
    before = (home / "memory.db").read_bytes()
    with pytest.raises(StoreError, match=f"version {version}, which no release"):
        Memory().add("User sails")
    assert (home / "memory.db").read_bytes() == before
