"""Importing notes and pasted lists: an item keeps what gives it its meaning, and nothing else becomes a fact."""

import tempfile
from datetime import date
from pathlib import Path

import pytest
from exports import saved
from hypothesis import given, settings
from hypothesis import strategies as st
from stored import texts

from ltm import Memory, StoreError

NOTES = {
    "headings": (
        "# MEMORY.md\n\n## Never do this\n- Ring the office\n\n## Ola (brother)\n### Health\n- Has asthma\n",
        ["Never do this: Ring the office", "Ola (brother): Health: Has asthma"],
    ),
    "a title that means something": ("# Allergies\n\n- Kiwi\n", ["Allergies: Kiwi"]),
    "copied from elsewhere": ("##\u00a0Never\u00a0do\n\x1b[32m-\u00a0Ring\x1b[0m\n", ["Never do: Ring"]),
    "underlined": ("Allergies\n=========\n\nFood\n-----\n- Kiwi\n", ["Allergies: Food: Kiwi"]),
    "nested": (
        "- **Name:** Runa\n- **Pronouns:**\n- Ola\n    - Food:\n        - Avoids:\n            - Eel\n- Rows\n",
        ["Name: Runa", "Ola: Food: Avoids: Eel", "Rows"],
    ),
    "indented by one": ("- Ola\n - Has asthma\n- Rows\n", ["Ola: Has asthma", "Rows"]),
    "a word processor's": ("•\tOla\n◦\tHas asthma\n•\tRows\n", ["Ola: Has asthma", "Rows"]),
    "Word's": (
        "Avoids\n\uf0b7\tFish\no\tEel\n\uf0a7\tSmoked\nLikes\n1.\tTea\na.\tGreen\n",
        ["Avoids: Fish: Eel: Smoked", "Likes: Tea: Green"],
    ),
    "days that look like numbers": (
        "## Parties\n3. März Ola\n17. Mai Kari\n- 9. Juni Bo\n- > 16 guests\n",
        ["Parties: 3. März Ola", "Parties: 17. Mai Kari", "Parties: 9. Juni Bo", "Parties: > 16 guests"],
    ),
    "a label above a label": (
        "Ola:\nAvoids:\n- Kiwi\nKari:\nLikes:\n- Tea\n",
        ["Ola: Avoids: Kiwi", "Kari: Likes: Tea"],
    ),
    "bold labels in a flat list": ("- **Avoids:**\n- Eel\n- **Likes:**\n- Tea\n", ["Avoids: Eel", "Likes: Tea"]),
    "a form": ("Name: Runa\nAvoids:\nTown: Oulu\n", ["Name: Runa", "Town: Oulu"]),
    "capitals": ("AVOIDS\nEel\nMSG\nKiwi\n", ["AVOIDS: Eel", "AVOIDS: MSG", "AVOIDS: Kiwi"]),
    "a sentence that leads": ("Never do the following.\n\n- Force push\n", ["Never do the following: Force push"]),
    "questions": ("Q: Do you smoke?\nA: No\n\n**Do you row?**\nYes\n", ["Q: Do you smoke? A: No", "Do you row? Yes"]),
    "an inner title": ("## Laptop\n### Memory\n- 16 GB\n", ["Laptop: Memory: 16 GB"]),
    "uneven rows": (
        "| Who | Avoids |\n|-|-|\n| [[Ola N|Ola]] | eel | kiwi |\n| | soy |\n",
        ["Who: Ola; Avoids: eel; kiwi", "Who: Ola; Avoids: soy"],
    ),
    "what only looks like markup": (
        "- Use <div> not <span>\n- Keys are in C:\\Users\\.ssh\n- Escape %% in SQL\n- Time it with %%time\n",
        ["Use <div> not <span>", "Keys are in C:\\Users\\.ssh", "Escape %% in SQL", "Time it with %%time"],
    ),
    "a remark on what is struck out": ("- ~~Works at the yard~~ (left in May)\n- Rows\n", ["Rows"]),
    "a settings page": ("Saved memories\nLearn more\nUser rows.\nDelete all\n", ["User rows."]),
    "numbers over bullets": ("1. Ola\n- Has asthma\n2. Avoids\n- Eel\n", ["Ola: Has asthma", "Avoids: Eel"]),
    "labels": (
        "Never do this:\n- Ring the office\nAvoids:\nEel\nKiwi\n\nUser rows\n",
        ["Never do this: Ring the office", "Avoids: Eel", "Avoids: Kiwi", "User rows"],
    ),
    "a label in a flat list": ("- Avoids:\n- Eel\n- Kiwi\n", ["Avoids: Eel", "Avoids: Kiwi"]),
    "a bare title": ("Never do this\n\n- Ring the office\n", ["Never do this: Ring the office"]),
    "bold titles": ("**Ola**\n\nHas asthma.\n\n**Avoids**\nEel\n", ["Ola: Has asthma.", "Avoids: Eel"]),
    "bold labels": ("**Name:** Runa\n**Pronouns:**\n**Town:** Oulu\n", ["Name: Runa", "Town: Oulu"]),
    "an indented outline": ("Ola\n    Has asthma\nUser rows\n", ["Ola: Has asthma", "User rows"]),
    "wrapped": (
        "User takes no calls before nine, unless\nthe boatyard is flooding.\n\nUser rows.\n",
        ["User takes no calls before nine, unless the boatyard is flooding.", "User rows."],
    ),
    "a table": (
        "## Commands\n\n| Job | Run |\n|---|---|\n| Find | `ps | grep x` |\n| Deploy | |\n| ~~Old~~ | make |\n",
        ["Commands: Job: Find; Run: `ps | grep x`"],
    ),
    "what is not said": (
        "---\nname: user_profile\n---\n<!--\nExample: a vet\n\n- in Rome\n-->\n- ~~Smokes~~\n  - A pipe\n"
        "- Lives in ~~Bergen~~ Oulu <!-- since May -->\n- Age: ?\n- Town: {{town}}\n-\n",
        ["Lives in Oulu"],
    ),
    "check boxes": ("- [ ] Learn to sail\n- [x] Buy oars\n", ["Learn to sail (not done)", "Buy oars (done)"]),
    "markup": (
        "- Reads [*Sail*](https://example.org) and <b>rows</b>\n- Edits __init__.py in src/**/*.py and lib/**/*.py\n",
        ["Reads Sail (https://example.org) and rows", "Edits __init__.py in src/**/*.py and lib/**/*.py"],
    ),
    "code": (
        "# CLAUDE.md\n\n## Build\nBefore a commit, run:\n```sh\n# all\nmake test | tee log\n* not a bullet\n```\n",
        ["Build: Before a commit, run: # all\nmake test | tee log\n* not a bullet"],
    ),
    "folded": ("<details>\n<summary>Avoids</summary>\n\n- Eel\n</details>\n\n- Rows\n", ["Avoids: Eel", "Rows"]),
    "superseded": (
        "<!-- observed: 2025-01-02 | status: superseded -->\n- Prefer tea\n\n"
        "<!-- observed: 2025-03-02 | status: active -->\n- Prefer coffee\n",
        ["Prefer coffee"],
    ),
    "section marks": (
        "User rows.\n§\nUser takes no calls before nine, unless\nthe yard floods.\n§\nRuns `ls | wc` daily.\n§\n",
        ["User rows.", "User takes no calls before nine, unless the yard floods.", "Runs `ls | wc` daily."],
    ),
    "a template": (
        "# USER.md - About Your Human\n\n_Fill in this file as you get to know the person you help._\n\n"
        "- **Name:** Runa\n- **Pronouns:** _(optional)_\n- **Timezone:** (your timezone)\n- **Allergies:** none\n",
        ["Name: Runa", "Allergies: none"],
    ),
    "chatter": (
        "Sure! Here's everything I have saved about you so far:\n\n- Rows\n- Has a boat\n\n"
        "Let me know if you'd like me to change or delete any of them!\n",
        ["Rows", "Has a boat"],
    ),
}


@pytest.mark.parametrize("name", NOTES)
@pytest.mark.parametrize(("file", "line_end", "encoding"), [("a.md", "\n", "utf-8"), ("a.txt", "\r\n", "utf-16")])
def test_a_note_keeps_its_meaning(memory, name, file, line_end, encoding):
    content, facts = NOTES[name]
    done = memory.import_file(saved(file, content.replace("\n", line_end), encoding))
    memory.approve(done)  # a glob can pass for a secret
    assert texts(memory) == facts
    assert memory.import_file(file).edits == ()


def test_a_paragraph_is_one_fact_in_markdown_and_a_line_is_one_in_plain_text(memory):
    content = "Ola is my brother.\nHe has asthma.\n"
    assert len(memory.import_file(saved("a.md", content), dry_run=True).edits) == 1
    assert len(memory.import_file(saved("a.txt", content), dry_run=True).edits) == 2


def test_in_a_folder_a_notes_path_says_whom_it_is_about(memory):
    for name in ("Per.md", "Liv/notes.txt", "MEMORY.md", "daily/2025/03/09.md"):
        saved(f"all/{name}", "# Health\n- Is deaf\n")
    saved("all/Tea.md", "- User likes tea\n")
    memory.import_file("all")
    whose = ["Health: Is deaf", "Per: Health: Is deaf", "User likes tea", "Liv: Health: Is deaf"]
    assert texts(memory) == [*whose, "2025-03-09: Health: Is deaf"] and memory.facts()[-1].learned_at.year == 2025


def test_a_date_that_is_part_of_a_fact_does_not_date_it(memory):
    memory.import_file(saved("a.md", "## Ola (born 2019-03-04)\n- Rows\n## Birthdays\n- 1990-03-04: Kari\n"))
    assert texts(memory) == ["Ola (born 2019-03-04): Rows", "Birthdays: 1990-03-04: Kari"]
    assert {fact.learned_at.date() for fact in memory.facts()} == {date.today()}


def test_what_a_model_took_for_filler_is_quoted(memory):
    done = memory.import_file(saved("USER.md", NOTES["a template"][0]))
    assert sum(done.skipped.values()) == 3
    assert all(words in done.notes[0] for words in ("Fill in this file", "(optional)", "(your timezone)"))


def test_front_matter_and_dated_headings_give_labels_and_dates(memory):
    front = "---\ntitle: Ola\ntags: [family, health]\nupdated: 9 March 2025\nexpires: 2999-01-31\ntype: person\n---\n"
    memory.import_file(saved("a.md", f"{front}- Has asthma\n## 2025-05-02\n- Moved\n## 2999-05-02\n- Marries\n"))
    assert [(fact.text, str(fact.learned_at.date())) for fact in memory.facts()] == [
        ("Ola: Has asthma", "2025-03-09"),
        ("Ola: 2025-05-02: Moved", "2025-05-02"),
        ("Ola: 2999-05-02: Marries", "2025-03-09"),
    ]
    first = memory.facts()[0]
    assert (first.tags, first.metadata, first.expires) == (("family", "health"), {"type": "person"}, date(2999, 1, 31))


@pytest.mark.parametrize("file", ["a.txt", "a.md"])
def test_an_assistants_fenced_answer_gives_only_its_entries(memory, file):
    entries = "[2025-03-04] - Rows.\n[unknown] - Avoids eel.\n[2025-06] - Moved.\n2025-07-01 - Sold the van.\n"
    done = memory.import_file(saved(file, f"Here you go:\n\n```\n{entries}```\n\nThere is no more.\n"))
    assert texts(memory) == ["Rows.", "Avoids eel.", "Moved.", "Sold the van."] and "There is no more" in done.notes[0]
    days = ["2025-03-04", str(date.today()), "2025-06-01", "2025-07-01"]
    assert [str(fact.learned_at.date()) for fact in memory.facts()] == days


def test_all_that_chatgpt_knows_gives_whole_entries_and_no_excerpts(memory):
    pasted = (
        "# Model Set Context\n\n1. [2024-02-03]. User rows. Their rules are:\n1. no wind\n2. no ice\n\n"
        "2. [2024-04-05]. User has a boat.\n\nHELPFUL USER INSIGHTS\n\nBelow are insights.\n\n"
        "1. User avoids eel\nSaid twice\nConfidence=high\n\n# Recent Conversation Content\n\n"
        "1. 0301T09 A tale:||||I am a wizard\n# My tower\n- is tall\n\n"
        "# User Interaction Metadata\n\n1. Uses dark mode.\n"
    )
    done = memory.import_file(saved("a.txt", pasted.replace("\n", "\r\n")))
    assert texts(memory) == [
        "User rows. Their rules are:\n1. no wind\n2. no ice",
        "User has a boat.",
        "User avoids eel",
    ]
    first, _, insight = memory.facts()
    assert first.learned_at.date() == date(2024, 2, 3) and insight.metadata["confidence"] == "high"
    assert done.formats == {"a list pasted from ChatGPT": 1}


WORDS = st.lists(st.sampled_from(["eel", "Oulu", "oars", "kiwi"]), min_size=1, max_size=3).map(" ".join)
TREES = st.recursive(st.just([]), lambda inner: st.lists(st.tuples(WORDS, inner), min_size=1, max_size=3), max_leaves=8)


@settings(max_examples=40)
@given(TREES, st.sampled_from([" ", "  ", "    ", "\t"]), st.sampled_from(["-", "*", "1.", "•"]), st.integers(0, 2))
def test_every_leaf_of_an_outline_comes_with_its_whole_path(tree, indent, bullet, heading_levels):
    lines, paths = [], []

    def write(nodes, path):
        for text, inner in nodes:
            depth = len(path) - heading_levels
            text = f"{text} {len(lines)}"
            is_a_heading = depth < 0 and inner
            if depth < 0 and not inner:
                continue
            lines.append(f"{'#' * (len(path) + 1)} {text}" if is_a_heading else f"{indent * depth}{bullet} {text}")
            write(inner, [*path, text]) if inner else paths.append(": ".join([*path, text]))

    write(tree, [])
    with tempfile.TemporaryDirectory() as folder:
        done = Memory(folder).import_file(saved(Path(folder, "a.md"), "\n".join(lines)), dry_run=True)
    assert [edit.after for edit in done.edits] == paths


PIECES = [
    "- ",
    "# ",
    "\n",
    "\n\n",
    "  ",
    "```",
    "|",
    "---",
    "**",
    "~~",
    "<!--",
    "-->",
    "[",
    "]",
    ":",
    "> ",
    "1. ",
    "a",
    "§",
    "<b>",
]


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*PIECES, "\u00a0", "•", "2025-01-02", "Model Set Context"]), max_size=25), st.booleans()
)
def test_no_note_ends_in_a_crash(pieces, is_markdown):
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = Memory(folder).import_file(
                saved(Path(folder, "a.md" if is_markdown else "a"), "".join(pieces)), dry_run=True
            )
        except StoreError as error:
            assert "Nothing was imported" in str(error)
        else:
            assert all(edit.after.strip() for edit in done.edits)
