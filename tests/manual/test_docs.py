"""The manual fits the repository."""

import asyncio
import re
import runpy
import subprocess
import sys

import pytest
from command import ltm
from endpoint import block, call, is_chat, manager, rewrite, tool_names
from repository import ROOT

from ltm.cli.chat.slash_commands import HELP
from ltm.settings import VARIABLES

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "training" / "README.md"]
TASK_PAGES = [page for page in ROOT.glob("docs/*.md") if page.stem not in ("benchmarks", "design", "start")]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", sorted(PAGES), ids=name_of)
def test_links_and_source_paths_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], path
    named = re.findall(r"`((?:agents|memory_store|ltm|tests|benchmarks|training)/[\w./]*)`", text)
    assert [path for path in named if not (ROOT / path).exists() and path != "ltm/settings.env"] == []


@pytest.mark.parametrize("page", sorted(TASK_PAGES), ids=name_of)
def test_a_task_page_opens_with_an_example_that_runs(page):
    assert re.search(r"^```(console|python)$", "\n".join(page.read_text(encoding="utf-8").split("\n")[:40]), re.M)


def test_every_setting_is_documented():
    page = (ROOT / "docs/reference/settings.md").read_text(encoding="utf-8")
    assert [variable for variable in VARIABLES.values() if f"`{variable}`" not in page] == []


def test_the_planner_and_the_critic_keep_a_lesson_and_use_it_in_the_next_run(endpoint, home):
    endpoint.script = manager("NOTHING", lambda r: "Always check the sauce." if "next time" in str(r) else "Pasta.")
    subprocess.run([sys.executable, ROOT / "examples/planner_and_critic.py", home], check=True, capture_output=True)
    planner = [r["messages"][0]["content"] for r in endpoint.requests if "You are a planner" in str(r)]
    assert all("peanuts" in prompt for prompt in planner)
    assert ["Lesson: Always check the sauce" in prompt for prompt in planner] == [False, True]
    assert "by the role critic" in ltm("history").stdout


def test_the_support_bot_keeps_its_customers_apart_and_gives_both_the_policy(endpoint, home, capsys):
    def chat(request):
        is_for_billing = re.search("refund|voucher", request["messages"][-1]["content"].rpartition(">")[2])
        return (
            call("transfer_to_billing") if is_for_billing and "transfer_to_billing" in tool_names(request) else "Yes."
        )

    endpoint.script = manager(lambda r: rewrite("User lives in Ghent|" * ("Ghent" in block(r, "message"))), chat)
    asyncio.run(runpy.run_path(ROOT / "examples/support_bot.py")["main"](home))
    talk, for_ines, for_jerry = re.split(r"For \w+:", capsys.readouterr().out)
    assert talk.count("desk: Transferred to billing.\nbilling: Yes.") == 3
    assert "20% voucher" in for_ines and "Ghent" not in for_ines and "Ghent" in for_jerry and "20%" not in for_jerry
    prompts = [str(request) for request in endpoint.requests if is_chat(request)]
    assert all("Refunds take five days" in each and "Delivery is free" not in each for each in prompts)
    assert not any("20% voucher" in each and "Ghent" in each for each in prompts)


def test_the_chats_help_and_its_page_name_the_same_commands():
    named = re.findall(r"`(/[a-z]+)[ `]", (ROOT / "docs/chat.md").read_text(encoding="utf-8"))
    assert set(named) == set(re.findall(r"/[a-z]+", HELP))
