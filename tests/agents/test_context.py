"""`Memory.context`, and that every prompt follows it."""

import asyncio
from datetime import date, datetime, timedelta

import pytest
from autogen_core.model_context import UnboundedChatCompletionContext
from autogen_core.models import UserMessage
from command import ltm, ltm_json
from endpoint import adds, call, has_read, manager
from hypothesis import given, settings
from hypothesis import strategies as st

from ltm import Memory, Role
from ltm.memory_store.language.budget import estimate_tokens

YESTERDAY = date.today() - timedelta(1)
ASKED = "Can I get my money back?"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    memory = Memory(tmp_path_factory.mktemp("large"), "ines", store="", spaces=["support"])
    memory.add(["User is allergic to sesame", "User rows"])
    for day in range(8):
        shelves = [f"Shelf {day}-{n} holds blue paint" for n in range(20)]
        memory.add(shelves, space="support", at=datetime(2026, 1, day + 1))
    memory.add(["Be polite", "User's name is Bob", "Our cakes may cause an allergy"], space="support")
    memory.add("Refunds take five days", space="support", tags=["billing"])
    memory.space("support").pin("polite")
    return memory


def test_it_holds_the_standing_facts_and_the_relevant_ones_and_a_large_space_crowds_out_nothing(large):
    context = large.context(ASKED)
    found = {fact.text: fact.space for fact in context.facts}
    wanted = {"User is allergic to sesame": None, "User rows": None, "Be polite": "support"}
    assert (wanted | {"Refunds take five days": "support"}).items() <= found.items() and len(found) < 15
    assert all(text in str(context) for text in found) and context.text.index("rows") < context.text.index('"support"')
    assert {fact.text for fact in large.context("").facts} == wanted.keys()
    assert [fact.text for fact in large.context(ASKED, tags=["billing"]).facts] == ["Refunds take five days"]


@settings(max_examples=25)
@given(st.integers(1, 2_500), st.sampled_from([ASKED, "Which shelf holds blue paint?"]))
def test_the_text_fits_any_budget_and_the_allergy_goes_last(large, budget, message):
    context = large.context(message, budget=budget)
    assert estimate_tokens(context.text) == context.tokens <= budget
    assert "sesame" in context.text or budget < 45


def test_the_command_and_the_adapter_give_the_same_text(large):
    flags = ["--home", large.settings.home, "--user", "ines", "--space", "support"]
    text = large.context(ASKED).text
    assert ltm("context", ASKED, *flags).stdout.strip() == ltm_json("context", ASKED, *flags)["text"] == text

    async def shown():
        history = UnboundedChatCompletionContext([UserMessage(content=ASKED, source="user")])
        await large.autogen_memory().update_context(history)
        return (await history.get_messages())[0].content

    assert asyncio.run(shown()).startswith(text)


def test_two_memories_with_the_same_id_or_text_lose_nothing_and_repeat_nothing(tmp_path):
    memory = Memory(spaces=["team"])
    memory.add(["Deploys are on Fridays", "Lunch is at noon"])
    (tmp_path / "all.json").write_text(memory.export("json"))
    memory.space("team").import_file("all.json")
    memory.space("team").replace("Fridays", "Deploys are on Tuesdays")
    found = [(fact.text, fact.space) for fact in memory.context("When do we deploy?").facts]
    assert found == [("Deploys are on Fridays", None), ("Lunch is at noon", None), ("Deploys are on Tuesdays", "team")]


@pytest.mark.parametrize("strategy", ["rewrite", "steps"])
def test_an_expired_fact_is_in_no_prompt_even_if_pinned_or_said_in_a_message(endpoint, strategy):
    memory = Memory(spaces=["support"], strategy=strategy)
    endpoint.script = adds(
        "User has a Zanzibar voucher", "Your Zanzibar voucher is noted, and delivery to Oslo is free."
    )
    memory.add("Delivery to Oslo is free", space="support")
    asyncio.run(Memory(spaces=["support"]).agent().run(task="I have a Zanzibar voucher for my trip"))
    memory.record([{"speaker": "assistant", "text": "Good news for you: delivery to Oslo is free until Monday."}])
    memory.pin("Zanzibar")
    question = "Do I have a voucher for my trip, and is my delivery free?"
    assert "Monday" in memory.context(question).text
    memory.update("Zanzibar", expires=YESTERDAY)
    memory.space("support").update("Oslo", expires=YESTERDAY)
    endpoint.requests.clear()
    everything = call("read_from_memory_intent")
    endpoint.script = manager("none", lambda r: everything if r.get("tools") and not has_read(r) else "No.")
    filled = Role("clerk", "Facts: {facts}", memory={"class_path": "ltm.memories.FactMemory"})
    for role in (None, filled):
        asyncio.run(memory.agent(role=role).run(task=question))
    shown = endpoint.sent() + memory.context(question).text + memory.profile("<all>${any_user_info}</all>")
    assert question in shown and "Zanzibar" not in shown and "Oslo" not in shown and memory.standing() == []


def test_a_fact_that_expires_during_a_chat_leaves_its_prompt(endpoint, memory):
    memory.add("User has a Zanzibar voucher", expires=date.today())
    agent = memory.agent()

    async def prompt_for(message):
        await agent.run(task=message)
        return str(next(request for request in reversed(endpoint.requests) if request.get("stream")))

    assert f"Zanzibar voucher (holds until {date.today()})" in asyncio.run(prompt_for("Hi"))
    agent.clock = lambda: datetime.now().astimezone() + timedelta(1)
    assert "Zanzibar" not in asyncio.run(prompt_for("Which vouchers do I have?"))


@pytest.mark.real_model
def test_the_embedded_model_answers_from_a_space_and_does_not_take_another_user_for_its_own():
    memory = Memory(spaces=["support"])
    memory.add(["Refunds take five days", "User lives in Oslo"], space="support")

    def answer(question):
        return asyncio.run(memory.agent().run(task=question)).messages[-1].content.lower()

    assert "five" in answer("How long does a refund take?") and "you live in oslo" not in answer("Where do I live?")
