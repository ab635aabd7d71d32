"""The memory file: what it holds, how it is read, and that nothing damages it."""

import codecs
import stat

import pytest
from command import ltm, ltm_json, ltm_process
from hypothesis import given
from hypothesis import strategies as st
from stored import texts

from ltm import InvalidInputError, Memory, NotFoundError, StoreError
from ltm.memory_store import files, limits
from ltm.memory_store.facts import pipe_format

AWKWARD = [
    "Band is called Left|Right",
    "Backup drive is E:\\",
    "Address:\n1 Mill Lane",
    "Writes &#124; in HTML",
    "Likes figs",
]
CLEAN = ["User likes café crème", "Живёт в Тарту 🌲", "User keeps bees"]
PIPED = "| ".join(CLEAN) + "|"


def write(home, data):
    home.mkdir(exist_ok=True)
    (home / "MemFile.txt").write_bytes(data)


@given(
    st.lists(
        st.text(st.sampled_from("|&#;\n\r\\ 012348a") | st.characters(codec="utf-8", exclude_characters="\0\ufeff")),
        max_size=6,
    )
)
def test_any_facts_survive_the_pipe_format(facts):
    facts = list(dict.fromkeys(fact.strip() for fact in facts if fact.strip()))
    assert pipe_format.parse(pipe_format.render(facts)) == facts


@pytest.mark.parametrize("victim", AWKWARD)
def test_awkward_facts_survive_a_restart_and_go_one_at_a_time(memory, victim):
    for fact in AWKWARD:
        memory.add(fact)
    assert texts(Memory()) == AWKWARD
    Memory().forget(victim)
    assert texts(memory) == [fact for fact in AWKWARD if fact != victim]


def test_hand_typed_text_means_what_it_seems_to(home, memory):
    write(home, rb"Drive is E:\| Folder is D:\new|| Works in R&D| Knows &#39; and &amp;")
    assert texts(memory) == ["Drive is E:\\", "Folder is D:\\new", "Works in R&D", "Knows &#39; and &amp;"]


@pytest.mark.parametrize(
    "data",
    [
        PIPED.encode(),
        PIPED.encode("utf-8-sig"),
        PIPED.encode("utf-16"),
        PIPED.encode("utf-32"),
        codecs.BOM_UTF16_BE + PIPED.encode("utf-16-be"),
        PIPED.encode("utf-16-le"),
        PIPED.encode("utf-16-be"),
        "|\r\n\r\n".join(CLEAN).encode(),
        "\r".join(CLEAN).encode(),
        ("||" + "||".join(CLEAN) + "||\n\n").encode(),
    ],
)
def test_a_file_saved_in_other_ways_reads_as_the_clean_one(home, memory, data):
    write(home, data)
    memory.add("User rows")
    assert pipe_format.parse(memory.path.read_text(encoding="utf-8")) == [*CLEAN, "User rows"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Likes figs|Caf\xe9 owner", "Windows-1252"),
        (b"\0" * 64, "NUL"),
        ("Likes figs|".encode("utf-16") + b"Keeps bees!\n", "mixes"),
    ],
)
def test_an_unreadable_file_is_an_error_and_is_left_alone(home, data, cause):
    write(home, data)
    for command in (["add", "User rows"], ["list"], ["chat"]):
        done = ltm(*command, status=1)
        assert "MemFile.txt" in done.stderr and cause in done.stderr
    assert (home / "MemFile.txt").read_bytes() == data


def test_a_file_that_cannot_be_opened_is_not_an_empty_memory(home, memory):
    (home / "MemFile.txt").mkdir(parents=True)
    for attempt in (memory.facts, lambda: memory.add("User rows")):
        with pytest.raises(StoreError, match=r"MemFile\.txt"):
            attempt()


def test_a_linked_file_stays_a_link(home, tmp_path, memory):
    home.mkdir()
    (tmp_path / "synced.txt").write_text("User keeps bees|")
    memory.path.symlink_to(tmp_path / "synced.txt")
    memory.add("User rows")
    assert memory.path.is_symlink()
    assert "User rows" in (tmp_path / "synced.txt").read_text()


def test_folders_and_files_are_private(tmp_path):
    Memory(tmp_path / "a" / "b", user="ines").add("User takes insulin")
    made = [tmp_path / "a", *(tmp_path / "a").rglob("*")]
    assert len(made) > 5
    assert [path for path in made if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_reading_makes_no_folder(home):
    assert ltm_json("list") == []
    assert not home.exists()


def test_unicode_works_under_an_ascii_locale():
    ascii_only = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    ltm_process("add", "Живёт в Тарту 🌲", env=ascii_only)
    assert "Живёт в Тарту 🌲" in ltm_process("list", env=ascii_only).stdout


def test_a_repeat_in_other_spelling_is_already_known(memory):
    memory.add(["Keeps bees", "Locker number is 418"])
    assert memory.add("keeps  bees.").status == "already known"
    assert memory.add("Parking bay number is 418").status == "saved"
    assert len(memory.facts()) == 3


@pytest.mark.parametrize("bad", ["", "  \n", "x" * (limits.FACT_CHARS + 1), "a\0b", "\ud800", 7, None, b"bytes"])
def test_one_bad_fact_stops_the_whole_add(memory, bad):
    with pytest.raises(InvalidInputError):
        memory.add(["User rows", bad])
    assert texts(memory) == []


@pytest.mark.parametrize("name", ["User keeps beetles", "bee", "f0000000", "User"])
def test_forget_never_takes_a_near_or_doubtful_match(memory, name):
    memory.add(["User keeps bees", "User rows"])
    with pytest.raises(NotFoundError):
        memory.forget(name)
    assert len(memory.facts()) == 2


def test_each_user_gets_a_folder_of_their_own_inside_the_home(home):
    users = [
        "a/b",
        "a_b",
        "A_B",
        "../a_b",
        "..",
        ".",
        "con",
        "a%2fb",
        "ines",
        "ines2",
        "Иван",
        "é" * 200,
        "é" * 199,
        "Default",
    ]
    for user in users:
        Memory(user=user).add(f"Name is {user}")
    for user in users:
        assert texts(Memory(user=user)) == [f"Name is {user}"]
        assert home / "users" == Memory(user=user).path.resolve().parent.parent
    assert len({str(Memory(user=user).path).lower() for user in users}) == len(users)
    assert texts(Memory()) == []


@pytest.mark.parametrize("user", ["", " ", "ines ", "x" * 201])
def test_a_blank_or_odd_user_is_refused(user):
    ltm("list", "--user", user, status=2)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_merge_conflict_is_named_and_not_written_over(memory, newline):
    memory.add("User rows")
    lines = [
        "User rows|",
        "<<<<<<< HEAD",
        "User lives in Ghent|",
        "=======",
        "User lives in Porto|",
        ">>>>>>> origin/main",
    ]
    memory.path.write_bytes(conflict := newline.join(lines).encode())
    for command in (["list"], ["add", "User sings"], ["import", memory.path, "--user", "ines"]):
        assert "merge conflict at line 2" in ltm(*command, status=1).stderr
    assert memory.path.read_bytes() == conflict
    memory.path.write_text("User rows|\nUser lives in Porto|\n")
    memory.add("<<<<<<< is how a conflict begins")
    assert texts(Memory()) == ["User rows", "User lives in Porto", "<<<<<<< is how a conflict begins"]


def test_a_read_only_file_is_not_replaced(memory):
    memory.add("User rows")
    memory.path.chmod(0o444)
    for change in (lambda: memory.add("User sings"), lambda: memory.erase("rows"), memory.undo, memory.erase_all):
        with pytest.raises(StoreError, match="read-only"):
            change()
    assert texts(memory) == ["User rows"] and len(memory.history()) == 1


@pytest.mark.parametrize("given", [{"text": "User is on Pro", "tags": ["b"]}, [{"text": "User is on Pro"}]])
def test_a_dict_is_no_fact(memory, given):
    for write in (memory.add, memory.propose):
        with pytest.raises(InvalidInputError, match="not dict"):
            write(given)
    assert texts(memory) == []


def test_json_cannot_act_on_a_terminal(memory):
    memory.add(fact := "User likes \x9b2J and \u202eturns")
    for command in ("list", "history", "export"):
        shown = ltm(command, "--json").stdout
        assert "\x9b" not in shown and "\u202e" not in shown and r"\u009b2J" in shown
    assert ltm_json("list")[0]["text"] == fact


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_any_utf_8_is_read_as_it_was_written(text, encoding):
    assert files.decode(text.encode(encoding), "a file") == text


def test_chinese_in_utf_16_is_not_taken_for_a_mix_of_encodings(home, memory):
    write(home, "我住在上海|\r\n".encode("utf-16"))
    assert texts(memory) == ["我住在上海"]


@pytest.mark.parametrize("appended", [b"Keeps bees\n\n", b"User keeps bees\n" + "User skis|\n".encode("utf-16-le")])
def test_an_ascii_line_is_found_also_where_it_does_not_end_a_utf_16_file(home, memory, appended):
    write(home, "User rows|\n".encode("utf-16") + appended)
    with pytest.raises(StoreError, match="mixes"):
        memory.facts()
