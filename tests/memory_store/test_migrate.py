"""`ltm migrate`, between a folder and PostgreSQL."""

from urllib.parse import urlsplit

import pytest
from cluster import run_sql
from command import ltm, ltm_json
from stored import all_bytes, texts

from ltm import Memory
from ltm.memory_store.backends.dump import COLUMNS
from ltm.memory_store.messages.responses_table import StoredResponse
from ltm.memory_store.owners import private_ending

pytestmark = [pytest.mark.postgres, pytest.mark.parametrize("store", ["postgres"], indirect=True)]
USERS = ["default", "Ines", "ines", "京都" * 40, "a/b~c"]


@pytest.fixture
def folder():
    root = Memory(store="")
    for memory in map(root.for_user, USERS):
        memory.add(["User rows", "User keeps bees", "User lives in Ghent", f"User is called {memory.user}"])
        memory.replace("Ghent", "User lives in Porto")
        memory.forget("rows")
        memory.undo()
        memory.pin("bees")
        memory.record([{"speaker": "user", "text": "We got a hive!"}], "spring")
        memory.queue().add("j1", "I sing")
        memory.store_response(StoredResponse("resp_1", "resp_1", None, "msg_1", "Hi", "{}"), [])
        memory.input_history().append("hello")
        memory.search("honey")
    root.path.write_text("User typed this|" + root.path.read_text())
    return root


def everything(root):
    return [
        (
            m.export("json"),
            m.messages("spring"),
            m.queue().jobs(),
            m.stored_responses("resp_1"),
            m.input_history().read(),
            m.search("honey"),
        )
        for m in map(root.for_user, USERS)
    ] + [sorted(root.users_with_queued_messages())]


def test_there_and_back_keeps_everything(folder, store, tmp_path):
    token = folder.api_tokens().create("Ines", "laptop")[1]
    assert "verified: 5 users, 21 facts, 5 messages, 1 token" in ltm("migrate", "--to", "postgres").stdout
    assert run_sql(store, "SELECT count(*) FROM ltm.all_vectors") == [(40,)]  # two for each fact
    assert everything(Memory()) == everything(folder)
    ltm("migrate", "--to", "folder", "--home", "back")
    back = Memory(tmp_path / "back", store="")
    assert everything(back) == everything(folder) and back.api_tokens().find(token).user == "Ines"
    assert back.undo().edits[0].before == "User typed this"


def test_spaces_labels_and_grants_go_there_and_back(store, tmp_path):
    folder = Memory(user="team", store="", spaces=["team"])
    folder.add("User rows", tags=["sport"], metadata={"boat": [1, None]}, expires="2999-01-01")
    folder.add("Deploys are on Fridays", space="team", tags=["ops"])
    folder.space("team").update("Fridays", expires="2020-01-01")
    secret = folder.api_tokens().create("team", None, {"team": "write", "later": "read"})[1]
    assert "1 user, 1 space, 2 facts, 0 messages, 1 token" in ltm("migrate", "--to", "postgres").stdout
    ltm("migrate", "--to", "folder", "--home", "back")
    for copy in (Memory(user="team", spaces=["team"]), Memory(tmp_path / "back", "team", store="", spaces=["team"])):
        assert copy.facts() == folder.facts() and copy.space("team").facts() == folder.space("team").facts()
        assert copy.api_tokens().find(secret).spaces == {"team": "write", "later": "read"}
        assert copy.space("team").undo().edits and copy.search("Fridays")[0].tags == ("ops",)


def test_a_grant_does_not_come_to_open_another_space_of_that_name(store):
    folder = Memory(user="ines", store="", spaces=["team", "docs"])
    for space in (None, "team", "docs"):
        folder.add("Deploys are on Fridays", space=space)
    secret = folder.api_tokens().create("ines", None, {"team": "read", "docs": "read"})[1]
    Memory(spaces=["team"]).add("The merger is in May", space="team")
    ltm("migrate", "--to", "postgres", "--space", "docs")
    assert "another space of that name: team." in ltm("migrate", "--to", "postgres", "--user", "ines").stdout
    assert Memory().api_tokens().find(secret).spaces == {"docs": "read"}


def test_no_table_or_column_is_left_behind(folder, store):
    Memory().facts()
    query = "SELECT table_name, column_name FROM information_schema.columns NATURAL JOIN information_schema.views"
    moved = {(table, name.strip(' "')) for table, (names, by) in COLUMNS.items() for name in f"{names},{by}".split(",")}
    left = {table for table, _ in set(run_sql(store, f"{query} WHERE table_schema = 'ltm'")) - moved}
    assert left == {"state", "typed", "models", "vectors", "turns"}


def test_a_second_run_goes_on_where_the_first_stopped(folder, store, tmp_path):
    Memory().facts()
    folder.api_tokens().create("Ines", None)
    run_sql(store, "ALTER TABLE ltm.all_edits ADD CONSTRAINT fault CHECK (after NOT LIKE '%Ines')")
    assert list(ltm_json("migrate", "--to", "postgres", status=1)["failed"]) == ["Ines"]
    assert Memory(user="Ines").history() == [] and ltm_json("token", "list") == []
    run_sql(store, "ALTER TABLE ltm.all_edits DROP CONSTRAINT fault")
    again = ltm_json("migrate", "--to", "postgres")
    assert again["copied"] == ["Ines"] and len(again["already_there"]) == 4
    ltm("migrate", "--to", "folder", "--home", "back")
    (tmp_path / "back" / "memory.db").unlink()  # as if it had stopped between the file and the database
    assert ltm_json("migrate", "--to", "folder", "--home", "back")["copied"] == ["default"]
    assert everything(Memory(tmp_path / "back", store="")) == everything(folder)


def test_another_memory_in_the_target_is_overwritten_only_when_asked(folder, home):
    token, secret = folder.api_tokens().create("ines", None)
    ltm("migrate", "--to", "postgres")
    for memory in map(Memory().for_user, USERS):
        memory.erase("Porto")
    ltm("token", "revoke", token.id)
    assert "--replace" in ltm("migrate", "--to", "folder", status=1).stderr and "User lives in Porto" in texts(folder)
    ltm("migrate", "--to", "folder", "--replace")
    assert everything(folder) == everything(Memory()) and b"Porto" not in all_bytes(home)
    assert folder.api_tokens().find(secret) is None


@pytest.mark.parametrize("to", ["postgres", "folder"])
def test_a_second_run_revives_nothing_that_was_erased_or_revoked(store, home, cluster, to):
    urls = ("", store) if to == "postgres" else (store, "")
    source, target = (Memory(store=url, spaces=["team"]) for url in urls)
    for memory in (source.for_user("tom"), source.for_user("ines"), source.space("team")):
        memory.add("User rows")
    tokens = [source.api_tokens().create(user, None)[0] for user in ("tom", "ines", "nobody")]
    ltm("migrate", "--to", to)
    ltm("users", "erase", "tom", "--yes", "--store", urls[1])
    ltm("spaces", "erase", "team", "--yes", "--store", urls[1])
    revoked = sorted(target.api_tokens().revoke(token.id).id for token in tokens[1:])
    source.for_user("bo").add("User sings")
    source.api_tokens().create("bo", None, {"team": "read"})
    respelled = f"{store}{'&' if '?' in store else '?'}application_name=other"
    again = ltm_json("migrate", "--to", to, "--store", respelled)
    assert (again["copied"], again["erased_since"]) == (["bo"], ["tom", "the space team"])
    assert again["revoked_since"] == revoked and "--replace: tom, the space team." in ltm("migrate", "--to", to).stdout
    assert [(token.user, token.spaces) for token in target.api_tokens().all()] == [("bo", {})]
    assert not target.for_user("tom").exists() and urlsplit(store).password.encode() not in all_bytes(home)
    if to == "postgres":
        assert ltm_json("migrate", "--to", to, "--store", cluster.new_database())["users"] == 3
    ltm("migrate", "--to", to, "--replace")
    assert texts(target.for_user("tom")) == ["User rows"] and len(target.api_tokens().all()) == 4


def test_a_copy_that_differs_is_reported(folder, store):
    Memory().facts()
    spoil = "BEGIN NEW.speaker = 'nobody'; RETURN NEW; END"
    run_sql(store, f"CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$ {spoil} $$")
    run_sql(store, "CREATE TRIGGER t BEFORE INSERT ON ltm.all_messages FOR EACH ROW EXECUTE FUNCTION spoil()")
    assert "differs" in ltm("migrate", "--to", "postgres", status=1).stderr


def test_a_missing_side_is_named():
    assert "no folder" in ltm("migrate", "--to", "postgres", status=1).stderr
    assert "--store" in ltm("migrate", "--to", "folder", "--store", "", status=2).stderr


def test_one_user_moves_alone_and_an_empty_one_replaces_nobody(folder):
    Memory().add("User sings")
    folder.erase_all()
    folder.path.touch()
    assert ltm_json("migrate", "--to", "postgres", "--user", "Ines")["copied"] == ["Ines"]
    assert "no memory of Bo" in ltm("migrate", "--to", "postgres", "--user", "Bo", status=1).stderr
    assert len(ltm_json("migrate", "--to", "postgres", "--replace")["copied"]) == 3
    assert texts(Memory()) == ["User sings"]


def test_a_user_moves_with_their_private_spaces(store):
    his, hers = (f"shop{private_ending(user)}" for user in ("tom", "ines"))
    for space in (his, hers, "team"):
        Memory(store="", spaces=[space]).add("Deploys are on Fridays", space=space)
    assert ltm_json("migrate", "--to", "postgres", "--user", "tom")["copied"] == [f"the space {his}"]
    Memory(store="", user="tom").erase_all()
    assert texts(Memory(spaces=[his]).space(his)) == ["Deploys are on Fridays"]
