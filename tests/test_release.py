"""The two promises: released programs keep working, and released data opens whole. See tests/released/README.md."""

import json
import shutil
from pathlib import Path

import pytest
from cluster import run_sql
from surface import REFERENCE, SURFACE, reference, surface

from ltm import Memory

RELEASES = [path for path in SURFACE.parent.iterdir() if path.is_dir()]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def test_the_public_surface_is_the_promised_one():
    promised, present = set(SURFACE.read_text(encoding="utf-8").splitlines()), set(surface())
    assert sorted(promised - present) == [], "a released program would break"
    assert sorted(present - promised) == [], "if these are meant to be public for good, run: make reference"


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
    assert root.api_tokens().user_of(expected["token"]) == "Ines"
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
