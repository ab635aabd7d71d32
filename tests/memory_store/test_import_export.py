"""Export and import, as people, Windows and spreadsheets really save files."""

import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from command import ltm, ltm_json
from hypothesis import given, settings
from hypothesis import strategies as st
from stored import all_bytes, assert_no_trace, texts

from ltm import Memory, StoreError
from ltm.memory_store.records import Proposal

SUFFIXES = {"pipe": "txt", "json": "json", "csv": "csv", "markdown": "md"}
TRICKY = [
    "=SUM(A1)",
    "'@quoted",
    "- dash",
    "1. first",
    "# hash",
    "[2026-01-01]. x",
    '["a"]',
    'a|b, "c"; d',
    "two\nlines",
    "E:\\*x*_",
    "&#10; <b>",
    "猫 🌲",
    "id,text",
]
PRIVATE = ["The wifi password is hunter2-Xk9", "Off the record: I have lupus"]
TWO = ["User likes café", "User keeps bees"]


@pytest.mark.parametrize("format_name", SUFFIXES)
@settings(max_examples=25)
@given(
    facts=st.lists(
        st.sampled_from(TRICKY) | st.text("ab1 ,;|\"'\\&#*-=[{.\n\r\t", min_size=1).filter(str.strip), max_size=5
    )
)
def test_every_export_reads_back_without_loss(format_name, facts):
    with tempfile.TemporaryDirectory() as folder:
        source, target, file = Memory(folder, "a"), Memory(folder, "b"), Path(folder, f"out.{SUFFIXES[format_name]}")
        source.add(facts)
        file.write_bytes(source.export(format_name).encode())
        target.import_file(file)
        assert texts(target) == texts(source)


def test_json_carries_ids_dates_sources_and_history(memory):
    at = datetime(2026, 1, 10, tzinfo=UTC)
    memory._wiring.store.apply(
        [Proposal(after="User lives in Ghent"), Proposal(after="User smokes")], "turn", "I live in Ghent", at
    )
    memory._wiring.store.apply([Proposal("User lives in Ghent", "User lives in Porto")], "turn", "I moved")
    memory.forget("smokes")
    ltm("export", "out.json")
    ltm("import", "out.json", "--user", "copy")
    copy = Memory(user="copy")
    assert copy.facts() == memory.facts() and copy.facts(as_of=at) == memory.facts(as_of=at)
    assert copy.history()[:-1] == memory.history()
    assert ltm_json("import", "out.json", "--user", "copy")["status"] == "already known"
    copy.undo()
    assert texts(copy) == [] and "nothing to undo" in ltm("undo", "--user", "copy", status=1).stderr


def test_csv_is_safe_in_a_spreadsheet_and_keeps_ids_and_dates(memory):
    memory.add(["=HYPERLINK(1)", "User likes café"])
    ltm("export", "out.csv")
    data = Path("out.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf") and b",'=HYPERLINK" in data
    Memory(user="copy").import_file("out.csv")
    assert Memory(user="copy").facts() == memory.facts()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", "User likes café\r\n\r\nUser keeps bees"),
        ("pipes.txt", "User likes café| User keeps bees|"),
        ("pasted.txt", "Saved memories\n\n• User likes café\n• User keeps bees\n"),
        ("numbered.txt", "1. [2025-03-01]. User likes café\n\n2. [2025-04-02]. User keeps bees"),
        ("notes.md", "# Me\n\n* User likes\n  café\n\nNotes:\n- User keeps bees\n---\n"),
        (
            "excel.csv",
            'My memory;;\r\n;;\r\nID;Text;Learned at\r\n1;User likes café;09/03/2026\r\n;;\r\n2;"User keeps bees";\r\n',
        ),
        ("hint.csv", "sep=;\nid;text\n1;User likes café\n2;User keeps bees\n"),
        ("fenced.csv", "```csv\nid,text\n1,User likes café\n2,User keeps bees\n```\n"),
        ("one.csv", "Fact\nUser likes café\nUser keeps bees\n"),
        ("unicode.txt", "id\ttext\r\n1\tUser likes café\r\n2\tUser keeps bees\r\n"),
        (
            "mem0.json",
            json.dumps(
                {
                    "results": [
                        {
                            "id": "8f2",
                            "memory": text,
                            "created_at": "2025-07-20T01:30:36.275141-07:00",
                            "updated_at": None,
                        }
                        for text in TWO
                    ]
                }
            ),
        ),
        ("mem0.txt", json.dumps([{"memory": text} for text in TWO])),
        ("lines.jsonl", "\n".join(json.dumps({"memory": text}) for text in TWO)),
        ("strings.json", json.dumps(TWO)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_people_bring(memory, name, content, encoding):
    Path(name).write_bytes(content.encode(encoding))
    memory.import_file(name)
    assert texts(memory) == TWO


def test_a_legacy_encoding_is_refused_until_it_is_named(memory):
    Path("old.txt").write_bytes("\n".join(TWO).encode("cp1252"))
    assert "--encoding" in ltm("import", "old.txt", status=1).stderr
    ltm("import", "old.txt", "--encoding", "windows-1252")
    assert texts(memory) == TWO


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.csv", 'id,text\n1,"two\nlines"\n2,likes a, b\n', "line 4"),
        ("a.csv", 'id,text\n1,fine\n2,"never closed\n', "line 3"),
        ("a.csv", "id,text\n1,fine\n2,\n", "line 3"),
        ("a.csv", "name,age\nAda,3\n", "header"),
        ("a.json", '[\n"fine",\n{"memory": }]', "line 3"),
        ("a.json", '[\n  {"memory": "fine"},\n  {"memory": 7}\n]', "item 2"),
        ("a.json", '{"ltm_export": 2, "facts": []}', "version 2"),
        ("a.json", '{"ltm_export": 1, "facts": ["x"], "history": [{"id": 1}]}', "history entry 1"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.json", '[{"memory": "a", "user_id": "alice"}, {"memory": "b", "user_id": "bob"}]', "several users"),
        ("a.txt", "fine\n" + "x" * 10_001, "line 2"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_named_and_nothing_is_imported(memory, name, content, place):
    Path(name).write_text(content)
    with pytest.raises(StoreError, match=place):
        memory.import_file(name)
    assert texts(memory) == []


def test_import_skips_duplicates_has_a_dry_run_and_is_one_change(memory, home):
    memory.add("User keeps bees")
    Path("list.txt").write_text("- user keeps bees.\n- User rows\n- User swims\n- User rows\n")
    before = all_bytes(home)
    assert ltm("import", "list.txt", "--dry-run").stdout.count("would add") == 2
    assert all_bytes(home) == before
    ltm("import", "list.txt")
    assert texts(memory) == ["User keeps bees", "User rows", "User swims"]
    ltm("undo")
    assert texts(memory) == ["User keeps bees"]


def test_a_loosely_typed_list_loses_no_line_unannounced(memory):
    Path("list.txt").write_text(
        "Keeps bees\nLives in Ghent\n- Allergic to:\n  - nuts\n  - soy\n- PIN is 7391\n# Kids\n# Cats: 3"
    )
    done = memory.import_file("list.txt")
    assert "Kids" in done.notes[0] and [each.after for each in done.held] == ["PIN is 7391"]
    assert texts(memory) == [
        "Keeps bees",
        "Lives in Ghent",
        "Allergic to: nuts",
        "Allergic to: soy",
        "Cats: 3",
    ]


@pytest.mark.parametrize(("name", "form"), [("a.md", "- {}\n- {}\n- {}"), ("a.csv", "text\n{}\n{}\n{}")])
def test_a_secret_and_what_is_off_the_record_wait_for_a_yes(memory, home, name, form):
    Path(name).write_text(form.format("User rows", *PRIVATE))
    preview, done = memory.import_file(name, dry_run=True), memory.import_file(name)
    assert preview.held == done.held and [each.after for each in done.held] == PRIVATE
    assert "secret" in done.held[0].reason and "off the record" in done.held[1].reason
    assert_no_trace(home, "hunter2", "lupus")
    memory.approve(done)
    assert texts(memory) == ["User rows", *PRIVATE] and memory.import_file(name).held == ()


@pytest.mark.parametrize("suffix", SUFFIXES.values())
def test_an_export_comes_back_with_its_secrets_also_among_notes(memory, suffix):
    memory.add(PRIVATE)
    ltm("export", f"out.{suffix}")
    Path("note.md").write_text("- PIN is 7391")
    done = (copy := memory.for_user("copy")).import_file([f"out.{suffix}", "note.md"])
    assert texts(copy) == PRIVATE and [each.after for each in done.held] == ["note: PIN is 7391"]
    assert "secret" in done.notes[0]


@pytest.mark.folder_only
def test_the_json_export_comes_back_whole(memory, tmp_path):
    memory.add("User rows")
    memory.path.write_text("User rows|" + "User once wrote a long letter. " * 400)
    memory.record([{"speaker": name, "text": f"Said by the {name}"} for name in ("developer", "tool", "user")], "team")
    memory._wiring.store.storage.write(lambda journal, _: journal.messages.note_partition("team"))
    (tmp_path / "all.json").write_text(memory.export("json"))
    other = memory.for_user("other")
    other.import_file(tmp_path / "all.json")
    before, after = (json.loads(each.export("json")) for each in (memory, other))
    assert after["facts"] == before["facts"] and after["conversations"] == before["conversations"]
    assert after["conversations"][0]["partition"] and len(after["conversations"][0]["messages"]) == 3


@pytest.mark.parametrize("fact", ['{"name": "Ines"}', "[] is empty", "id,text", "- a dash", "# not a heading"])
def test_a_memory_file_is_not_taken_for_the_format_of_its_first_fact(memory, fact):
    Path("out.txt").write_text(f"{fact}|\nUser rows|\n")
    memory.import_file("out.txt")
    assert texts(memory) == [fact, "User rows"]


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        ("# Me\n-\u00a0User rows\n•User skis\n7) User sings", ["User rows", "User skis", "User sings"]),
        ("User rows\n---\nUser skis\n===\n    User sings", ["User rows", "User skis: User sings"]),
        ("- User rows\n  on Sundays\nUser skis", ["User rows on Sundays", "User skis"]),
        ("- Pets:\n  - a dog\n  - a *cat*\n- User rows", ["Pets: a dog", "Pets: a cat", "User rows"]),
        ("\t- User rows\n\t- Pets:\n\t\t\t- a cat\n\t- User skis", ["User rows", "Pets: a cat", "User skis"]),
        ("[site]: example.org\n<b>User rows</b>", ["[site]: example.org", "User rows"]),
    ],
)
def test_markdown_swallows_no_line_of_a_list(memory, content, facts):
    Path("list.md").write_text(content, encoding="utf-8")
    memory.import_file("list.md")
    assert texts(memory) == facts


def test_lists_past_the_deepest_level_are_refused(memory):
    Path("deep.md").write_text("- " * 30 + "User rows")
    with pytest.raises(StoreError, match="nested too deeply"):
        memory.import_file("deep.md")


@pytest.mark.parametrize("suffix", SUFFIXES.values())
def test_no_export_brings_an_expired_fact_back_to_life(memory, suffix):
    memory.add("User has a voucher", expires="2020-01-01")
    memory.add("User rows", expires="2999-01-01")
    ltm("export", f"out.{suffix}")
    (copy := memory.for_user("copy")).import_file(f"out.{suffix}")
    assert [fact.text for fact in copy.facts(expired=False)] == ["User rows"]
    assert len(copy.facts(expired=True)) == (suffix in ("json", "csv"))
