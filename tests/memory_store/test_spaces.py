"""Spaces, through the library and the command line."""

import asyncio
import inspect
import json
import shlex
from pathlib import Path

import pytest
from command import ltm, ltm_json
from endpoint import Reply, adds, manager, rewrite, what_was_read
from stored import all_bytes, assert_kept, assert_no_trace, texts

from ltm import InvalidInputError, Memory, NotFoundError, StoreError

pytestmark = pytest.mark.contract
FACTS = [
    "Refunds take five days",
    "User wants a refund for a kettle",
    "Kettles have a warranty",
    "The shop is in Ghent",
]


@pytest.fixture
def ines(request, notices):
    if "endpoint" in request.fixturenames:
        request.getfixturevalue("endpoint")
    with Memory(user="ines", spaces=["support", "team"], notify=notices.append) as memory:
        yield memory


def test_a_user_and_their_spaces_rank_as_one_memory_would(ines):
    one = ines.for_user("one", spaces=[])
    one.add(FACTS)
    places = dict(zip(FACTS, ["support", None, "team", "support"], strict=True))
    for text, space in places.items():
        ines.add(text, space=space)
    for query in ("kettle refund", "Can I get my money back?", "where is the shop"):
        hits = ines.search(query)
        assert hits and [(hit.text, hit.score) for hit in hits] == [(hit.text, hit.score) for hit in one.search(query)]
        assert [hit.space for hit in hits] == [places[hit.text] for hit in hits]
    assert texts(ines) == [FACTS[1]] and [fact.space for fact in ines.space("team").facts()] == ["team"]


def test_a_space_has_its_own_history_undo_and_erasure_and_others_see_each_at_once(ines, home):
    jerry, support = ines.for_user("jerry"), ines.space("support")
    ines.add("User rows")
    ines.add(["Refunds take five days", "The vault is behind the Vermeer"], space="support")
    assert jerry.search("Vermeer")
    jerry.space("support").replace("Refunds", "Refunds take nine days")
    assert [change.by for change in support.history()] == ["ines", "jerry"] and len(ines.history()) == 1
    support.undo()
    support.erase("Vermeer")
    assert not jerry.search("Vermeer") and jerry.search("refund")[0].text == "Refunds take five days"
    assert_no_trace(home, "Vermeer")
    ines.erase_all()
    assert texts(support) == ["Refunds take five days"]


@pytest.mark.parametrize("name", ["default", "ines", "../users/ines", "Team A", "京都" * 50, "a:b"])
def test_a_space_and_a_user_of_the_same_name_are_apart(name, home):
    memory = Memory(user=name, spaces=[name])
    memory.add("User rows")
    memory.queue().add("j1", "I sing")
    memory.add("Deploys are on Fridays", space=name)
    assert [(each.name, each.facts) for each in (*memory.users(), *memory.spaces())] == [(name, 1)] * 2
    memory.space(name).erase_all()
    assert texts(memory) == ["User rows"] and not memory.spaces() and memory.users_with_queued_messages() == [name]


@pytest.mark.folder_only
def test_a_space_is_a_pipe_file_that_can_be_edited_by_hand(ines, home, notices):
    ines.add(["Refunds take five days", "Delivery is free"], space="support", tags=["policy"])
    path = home / "spaces" / "support" / "MemFile.txt"
    assert path.read_text() == "Refunds take five days|\nDelivery is free|\n"
    path.write_text("Refunds take five days|Kettles have a warranty|")
    assert ines.search("warranty")[0].space == "support" and ines.search("refund")[0].tags == ("policy",)
    assert any("ltm undo --space support" in notice for notice in notices)


def test_a_space_that_was_not_given_or_only_for_reading_is_refused_and_nothing_changes(endpoint, ines, home):
    ines.add("Refunds take five days", space="support")
    reader, before = ines.for_user("jerry", spaces=["support:read"]), all_bytes(home)
    for write in (reader.add, reader.learn, reader.propose):
        with pytest.raises(NotFoundError, match=r'Unknown space "team".*It has support'):
            write("Refunds are instant", space="team")
        with pytest.raises(StoreError, match="reading only"):
            write("Refunds are instant", space="support")
    support = reader.space("support")
    for change in (support.undo, support.erase_all, lambda: support.pin("five"), lambda: support.erase("five")):
        with pytest.raises(StoreError, match="reading only"):
            change()
    assert all_bytes(home) == before and not endpoint.requests and len(support.history()) == 1
    with pytest.raises(NotFoundError, match='The space "support" has it'):
        ines.forget("Refunds")


@pytest.mark.parametrize(
    "spaces", [["a", ""], [7], {"a": "admin"}, ["a:read", "a:write"], ["x" * 201], ["a:read:read"]]
)
def test_a_malformed_list_of_spaces_is_refused(spaces):
    with pytest.raises(InvalidInputError):
        Memory(spaces=spaces)


def test_a_space_that_holds_nothing_is_pointed_out_and_not_made(ines, notices):
    assert ines.search("refund") == [] and ines.spaces() == []
    assert 'The space "support" holds nothing yet' in notices[0]
    for command in (["search", "refund"], ["context", "hi"], ["list"], ["undo"], ["export"], ["chat"]):
        assert 'Unknown space "suport"' in ltm(*command, "--space", "suport", status=1).stderr


def test_what_is_learned_stays_with_the_user_unless_a_space_is_named(endpoint, ines):
    ines.add("Deploys are on Fridays", space="team")
    endpoint.script = adds("User keeps bees")
    ltm("learn", "I keep bees", env={"LTM_SPACES": "team", "LTM_USER": "ines"})
    ltm("add", "User rows", env={"LTM_SPACES": "team", "LTM_USER": "ines"})
    asyncio.run(ines.agent().run(task="I keep bees, and we never deploy"))
    assert texts(ines) == ["User keeps bees", "User rows"] and texts(ines.space("team")) == ["Deploys are on Fridays"]
    assert not any("Fridays" in what_was_read(request) for request in endpoint.requests if not request.get("stream"))
    endpoint.requests.clear()
    endpoint.script = manager(rewrite("", ("Deploys are on Fridays", "Tuesdays now", "Deploys are on Tuesdays")))
    assert ines.learn("Deploys are on Tuesdays now, as I have chemo", space="team").space == "team"
    assert texts(ines.space("team")) == ["Deploys are on Tuesdays"] and "bees" not in endpoint.sent()
    assert "chemo" not in ines.space("team").export("json")


def test_a_held_change_is_approved_where_it_was_held_and_with_its_labels(endpoint, ines):
    ines.add("Deploys are on Fridays")
    ines.add("Deploys are on Fridays", space="team")
    change = rewrite("", ("Deploys are on Fridays", "Tuesdays now", "Deploys are on Tuesdays"))
    endpoint.script = manager(change, review=Reply("I cannot tell."))
    outcome = ines.learn("Deploys are on Tuesdays now", space="team", tags=["ops"])
    assert outcome.held and ines.approve(outcome).edits and texts(ines) == ["Deploys are on Fridays"]
    assert [(fact.text, fact.tags) for fact in ines.space("team").facts()] == [("Deploys are on Tuesdays", ("ops",))]


def test_a_space_gets_nobodys_words_from_an_import_and_its_own_export_comes_back_whole(ines):
    ines.add(["User rows", "User had shingles"], tags=["own"])
    ines.forget("shingles")
    ines.record([{"speaker": "user", "text": "My divorce is final"}])
    Path("own.json").write_text(ines.export("json"))
    team = ines.space("team")
    assert "only the facts" in team.import_file("own.json").notes[1]
    team.replace("rows", "The team rows")
    Path("team.json").write_text(exported := team.export("json"))
    assert "shingles" not in exported and "divorce" not in exported
    ines.space("support").import_file("team.json")
    assert [change.by for change in ines.space("support").why("rows")] == ["ines"] * 3
    with pytest.raises(InvalidInputError, match="only facts"):
        team.record([{"speaker": "user", "text": "Hello"}])


def test_users_and_spaces_are_listed_and_erased_whole_with_their_tokens(ines, home):
    ines.add(["User rows", "User had a voucher"])
    ines.update("voucher", expires="2020-01-01")
    ines.record([{"speaker": "user", "text": "Hello from Ghent"}])
    ines.for_user("zebedee").add("User keeps bees")
    ines.add("Refunds take five days", space="support")
    for user in ("zebedee", "ines"):
        ltm("token", "create", user, "--space", "support:read", "--space", "team:write")
    counts = [(each["name"], each["facts"], each["expired"], each["conversations"]) for each in ltm_json("users")]
    assert counts == [("ines", 2, 1, 1), ("zebedee", 1, 0, 0)] and "support  1 fact," in ltm("spaces").stdout
    ltm("users", "erase", "zebedee", stdin="n\n", status=1)
    ltm("spaces", "erase", "support", "--dry-run")
    assert "no user" in ltm("users", "erase", "support", "--yes", status=1).stderr
    assert_kept(home, "bees", "Refunds")
    ltm("users", "erase", "zebedee", stdin="y\n")
    ltm("spaces", "erase", "support", "--yes")
    assert_no_trace(home, "zebedee", "bees", "Refunds", "support")
    assert not [path for path in home.rglob("*") if path.name in ("zebedee", "support")]
    assert [(token["user"], token["spaces"]) for token in ltm_json("token")] == [("ines", {"team": "write"})]


@pytest.mark.folder_only
def test_one_unreadable_memory_does_not_hide_the_other_users(ines):
    ines.add("User rows")
    ines.for_user("tom").add("User sails")
    ines.path.write_bytes(b"Caf\xe9|")
    first, second = ines.users()
    assert "UTF-8" in first.error and (second.name, second.facts, second.error) == ("tom", 1, None)


def test_a_token_takes_its_grants_only_from_the_flag_and_only_spelled_out():
    assert ltm_json("token", "create", "ines", env={"LTM_SPACES": "support"})["spaces"] == {}
    for flag in ("support", "support:admin"):
        assert "NAME:read or NAME:write" in ltm("token", "create", "ines", "--space", flag, status=2).stderr
    assert len(ltm_json("token")) == 1


@pytest.mark.folder_only
def test_every_documented_call_that_can_block_has_an_async_form_that_leaves_the_loop_free(ines):
    shown = (Path(__file__).parents[2] / "docs/reference/python.md").read_text(encoding="utf-8")
    methods = {name for name, member in inspect.getmembers(Memory, inspect.isfunction) if f"{name}(" in shown}
    plain = {name for name in methods if name[0] != "_" and not inspect.iscoroutinefunction(getattr(Memory, name))}
    without = {name for name in plain if not inspect.iscoroutinefunction(getattr(Memory, f"a{name}", None))}
    assert without == {"for_user", "space", "attach", "learn_from", "autogen_memory", "tools"}

    async def run():
        loop = asyncio.get_running_loop()

        def editor(path):  # it would wait for ever if it ran on the loop
            path.write_text(asyncio.run_coroutine_threadsafe(asyncio.sleep(0, "User rows|"), loop).result(5))

        await ines.aedit(editor)
        await asyncio.gather(*(ines.aadd(f"Rule {n} holds", space="team") for n in range(5)))
        return json.loads(await ines.space("team").aexport("json")), await ines.asearch("rows")

    exported, hits = asyncio.run(run())
    assert len(exported["facts"]) == 5 and hits[0].text == "User rows"


@pytest.mark.parametrize("steps", [["erase"], ["forget", "erase"], ["erase_all"], ["forget", "erase_all"]])
def test_a_reply_that_passed_on_an_erased_fact_is_not_recalled(ines, steps):
    fact, team, jerry = "Bob Smit is being fired in June", ines.space("team"), ines.for_user("jerry")
    team.add([fact, "The canteen serves chicken on Mondays"])
    jerry.memorize("Any news on Bob?", f"{fact}.")
    jerry.memorize("What should I cook?", "Roast a chicken with lemon.")
    assert "fired" in str(jerry.context("What is happening to Bob Smit?"))
    for step in steps:
        getattr(team, step)(*[] if step == "erase_all" else [fact])
    for reader in (jerry, Memory(user="jerry")):
        assert "fired" not in str(reader.context("What is happening to Bob Smit?"))
        assert not reader.search_messages("roast lemon")[0].outdated


def test_an_erased_user_is_no_longer_named_in_a_spaces_history(ines, home):
    team = ines.for_user("zebedee").space("team")
    team.add("Deploys are on Fridays")
    team.propose(["Reviews take a day"], by="mcp (zebedee)")
    ines.add("Lunch is at noon", space="team")
    assert "spaces too: team" in ltm("users", "erase", "zebedee", "--dry-run").stdout
    assert_kept(home, "zebedee")
    ltm("users", "erase", "zebedee", "--yes")
    assert [change.by for change in ines.space("team").history()] == [None, "mcp", "ines"] and len(texts(team)) == 3
    assert_no_trace(home, "zebedee")


@pytest.mark.folder_only
@pytest.mark.parametrize("flags", [["--user", "Jo Ann"], ["--space", "team"], ["--home", "other folder"]])
def test_the_command_in_a_hint_works_on_the_same_memory(flags):
    ltm("add", "User rows")
    ltm("add", *(f"Shelf {number} is blue" for number in range(12)), *flags)
    next(path for path in Path().rglob("MemFile.txt") if "Shelf" in path.read_text()).write_text("")
    hint = ltm("list", *flags).stderr.partition("To reverse it: ltm ")[2].splitlines()[0]
    ltm(*shlex.split(hint))
    assert len(ltm_json("list", *flags)) == 12 and len(ltm_json("list")) == 1
