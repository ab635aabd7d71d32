"""What only a database has: several servers, outages, rights and its own migrations."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from cluster import PASSWORD, Cluster, run_sql
from command import ltm
from endpoint import adds, is_manager
from hypothesis import given, settings
from hypothesis import strategies as st
from repository import blocks
from serving import Server, eventually, failed
from stored import all_rows, texts

from ltm import InvalidInputError, LtmError, Memory, StoreError

pytestmark = [pytest.mark.postgres, pytest.mark.parametrize("store", ["postgres"], indirect=True)]
STEPS = st.tuples(
    st.sampled_from(["add", "add", "forget", "replace", "undo", "pin", "unpin", "erase", "reverse"]),
    st.sampled_from(["User rows", "User keeps bees", "50% of ?1 and $2 | \\ 'x'", "住在京都", "User has a cat 🐈"]),
)


def test_any_steps_give_the_same_memory_as_in_a_folder(tmp_path):
    def reverse(path):
        path.write_bytes(b"\n".join(path.read_bytes().splitlines()[::-1]))

    def after(step, text, memory):
        arguments = {"replace": [text, text + " daily"], "undo": [], "reverse": [reverse]}.get(step, [text])
        with suppress(LtmError):
            getattr(memory, "edit" if step == "reverse" else step)(*arguments)
        reopened = memory.for_user(memory.user)
        changes = [(c.id, c.origin, c.undoes, [(e.before, e.after) for e in c.edits]) for c in reopened.history()]
        return texts(memory), reopened.export(), changes, [fact.text for fact in reopened.standing()]

    in_folder, in_database = Memory(tmp_path / "folder", store=""), Memory()

    @settings(max_examples=25)
    @given(st.lists(STEPS, min_size=8, max_size=25))
    def check(steps):
        for memory in (in_folder, in_database):
            memory.erase_all()
        for step in steps:
            assert after(*step, in_database) == after(*step, in_folder)

    check()


def test_processes_that_start_together_migrate_once_and_lose_no_write(store, home):
    script = "import sys, ltm; m = ltm.Memory(); input(); [m.add(f'Fact {sys.argv[1]} {n}') for n in range(20)]"
    writers = [subprocess.Popen([sys.executable, "-c", script, name], stdin=subprocess.PIPE) for name in "abcde"]
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda writer: writer.communicate(b"\n"), writers))
    assert [writer.returncode for writer in writers] == [0] * 5
    assert [change.id for change in Memory().history()] == list(range(1, 101)) and len(Memory().facts()) == 100
    assert run_sql(store, "SELECT number FROM ltm.migrations") == [(1,), (2,), (3,), (4,), (5,)] and not home.exists()


def test_a_write_that_fails_half_way_leaves_nothing(store, memory):
    memory.add("User rows")
    run_sql(store, "ALTER TABLE ltm.all_edits ADD CHECK (after NOT LIKE '%zeppelin%')")
    before = all_rows(store)
    with pytest.raises(StoreError) as caught:
        memory.add(["User swims", "User owns a zeppelin"])
    assert "zeppelin" not in str(caught.value) and all_rows(store) == before and texts(memory) == ["User rows"]


def test_erasing_a_user_leaves_no_row_and_no_sample(store, memory):
    memory.add([f"User owns zeppelin {number}" for number in range(50)])
    memory.pin("zeppelin 7")
    memory.record([{"speaker": "user", "text": "My zeppelin flies"}])
    memory.queue().add("j1", "I sold a zeppelin")
    assert memory.search("airship") and memory.search_messages("zeppelin")
    run_sql(store, "ANALYZE")
    memory.erase_all()
    assert memory.queue()._claim((), threading.Event()) is None  # as a server that comes too late does
    samples = str(run_sql(store, "SELECT s::text FROM pg_stats s WHERE schemaname = 'ltm'"))
    assert all_rows(store) == [] and "zeppelin" not in samples and "all_vectors,key" not in samples


def test_edits_that_cannot_be_saved_are_kept_and_others_leave_no_file(memory):
    seen = []

    def editor(data):
        return lambda path: (seen.append(path), path.write_bytes(data), Path(f"{path}~").touch())

    memory.edit(editor(b"User rows|"))
    with pytest.raises(StoreError, match="kept in"):
        memory.edit(editor(b"Caf\xe9"))
    assert not seen[0].parent.exists() and seen[1].read_bytes() == b"Caf\xe9" and memory.export() == "User rows|\n"


AS_ON_AZURE = """
CREATE FUNCTION extensions.refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
    RAISE insufficient_privilege USING MESSAGE = 'Only members of "azure_pg_admin" are allowed to use CREATE EXTENSION';
END $$;
CREATE EVENT TRIGGER azure ON ddl_command_start WHEN TAG IN ('CREATE EXTENSION') EXECUTE FUNCTION extensions.refuse()
"""


def test_each_way_to_fail_names_its_cause_and_never_the_password(store, cluster):
    (running := Memory()).add("User rows")
    run_sql(store, "INSERT INTO ltm.migrations VALUES (99)")
    with pytest.raises(StoreError, match="newer ltm"):
        running.add("User swims")
    run_sql(store, f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    guests = cluster.new_database("OWNER guest")
    for url, cause in {
        store: "newer ltm",
        store.replace(PASSWORD, PASSWORD + "x"): "password authentication failed",
        store + "x": "does not exist",
        guests.replace("//ltm", "//guest"): "CREATE EXTENSION vector",
        cluster.new_database("ENCODING LATIN1 TEMPLATE template0"): "UTF8",
    }.items():
        said = ltm("list", "--store", url, status=1).stderr
        assert cause in said and PASSWORD not in said
    run_sql(guests, "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
    run_sql(guests, "GRANT USAGE ON SCHEMA extensions TO guest")
    run_sql(guests, AS_ON_AZURE)
    assert Memory(store=guests.replace("//ltm", "//guest")).add("User rows").status == "saved"
    run_sql(guests, "DROP FUNCTION extensions.refuse CASCADE")
    restored = cluster.new_database("OWNER guest")
    run_sql(restored, "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
    run_sql(restored, "GRANT USAGE ON SCHEMA extensions TO guest")
    urls = {"LTM_STORE": guests.replace("//ltm", "//guest"), "NEW_STORE": restored.replace("//ltm", "//guest")}
    subprocess.run(["sh", "-ec", blocks("docs/deployment.md", "sh")[-1]], env=os.environ | urls, check=True)
    assert Memory(store=urls["NEW_STORE"]).search("rowing")[0].text == "User rows"
    for password in ("wis@teria", "wis/teria", "wis%teria", "wis/x?y=teria"):
        with pytest.raises(InvalidInputError) as caught:
            Memory(store=store.replace(PASSWORD, password))
        assert "teria" not in str(caught.value)


def test_a_server_says_503_while_the_database_is_down_and_then_goes_on(tmp_path):
    with Cluster(fsync="off") as own:
        url = own.new_database()
        own.crash()
        with Server(tmp_path, LTM_STORE=url) as server:
            assert server.health == 503
            own.start()
            ines = server.new_user()
            ines.post("/facts", json={"facts": ["User rows"]})
            own.crash()
            said = failed(ines.get("/facts"), 503) + failed(server.admin.get("/v1/users/x/search?q=y"), 503)
            assert "refused" in said and PASSWORD not in said + server.log.read_text()
            assert str(own.port) not in failed(server.client("ltm_x").get("/v1/me"), 503)
            for _ in range(2):  # the second time, it holds connections that have gone stale
                own.start()
                assert ines.texts() == ["User rows"] and server.admin.get("/health").status_code == 200
                own.crash()


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_another_server_takes_up_the_work_of_one_that_is_gone(tmp_path, fate):
    answer = threading.Event()
    with Server(tmp_path / "a") as first:
        first.endpoint.script = lambda r: answer.wait(90) and adds("User is a beekeeper")(r)
        ines = first.new_user()
        for number, said in enumerate(("I keep bees", "I row")):
            first.memory(ines.name).queue().add(f"j{number}", said)
        eventually(lambda: any(map(is_manager, first.endpoint.requests)))
        with Server(tmp_path / "b") as second:
            second.endpoint.script = lambda r: adds("User rows" if "I row" in str(r) else "User keeps bees")(r)
            there = second.client(ines.token, f"/v1/users/{ines.name}")
            ines.post("/facts", json={"facts": ["User plays the oboe"]})
            assert there.get("/search?q=woodwind instrument").json()["hits"][0]["text"] == "User plays the oboe"
            assert second.endpoint.requests == []
            os.kill(first.process.pid, fate)
            eventually(lambda: all(job["state"] == "done" for job in there.get("/queue").json()["jobs"]))
            answer.set()
            if fate == signal.SIGSTOP:
                os.kill(first.process.pid, signal.SIGCONT)
            first.process.terminate()  # it finishes what it can first
            first.exit_status()
            assert texts(second.memory(ines.name)) == ["User plays the oboe", "User keeps bees", "User rows"]
    assert not first.home.exists() and not second.home.exists()


def test_a_process_that_never_closes_its_memory_ends_quietly_and_a_fork_leaves_its_connections_alone():
    code = """if True:
        import os, sys
        from ltm import Memory
        memory = Memory()
        memory.add("User rows")
        if os.fork() == 0:
            memory.add("User skis")
            sys.exit()
        os.wait()
        print(len(memory.facts()))
    """
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", code], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("2\n", "")


def test_many_threads_share_ten_connections(store):
    query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'ltm'"
    with Memory() as root, ThreadPoolExecutor(40) as threads:
        outcomes = list(threads.map(lambda number: root.for_user(f"user{number}").add("User rows"), range(200)))
        assert {outcome.status for outcome in outcomes} == {"saved"}
        assert 1 < run_sql(store, query)[0][0] <= 10
