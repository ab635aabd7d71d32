"""Has the model restate the user's words as short third-person notes."""

import json
import re

from autogen_core.models import AssistantMessage, ChatCompletionClient, LLMMessage, SystemMessage, UserMessage

from ltm.agents.model_use import Hints
from ltm.agents.strategies import GaveUpError
from ltm.memory_store.budget import estimate_tokens
from ltm.memory_store.language.words import content, is_english
from ltm.prompts import Prompts

_GRAMMAR = r"""
root ::= note ("\n" note){0,5}
note ::= subject ("'s")? " " [^\n|]{2,200}
"""
_ATTEMPTS = 2
_ROOM_FOR_REASONING = 4096
_NOTE = re.compile(r"(the )?user\b|(?-i:[A-Z])\w+('s)? (?!I\b)(?!.*\b(I|you|sorry)\b)[^{}]+$", re.IGNORECASE)


def few_shot(prompt: str) -> tuple[LLMMessage, ...]:
    """The first paragraph is the instruction; each later one is a `> message` and its answer."""
    instruction, *examples = re.split(r"\n\s*\n(?=> )", prompt)
    messages: list[LLMMessage] = [SystemMessage(content=instruction)]
    for example in examples:
        lines = example.split("\n")
        said = "\n".join(line[2:] for line in lines if line.startswith("> "))
        answer = "\n".join(line for line in lines if not line.startswith("> "))
        messages += [
            UserMessage(content=said, source="user"),
            AssistantMessage(content=answer, source="MemoryManagerAgent"),
        ]
    return tuple(messages)


async def restate(client: ChatCompletionClient, prompts: Prompts, said: str, earlier: str = "") -> list[str]:
    prefix = few_shot(prompts("restate"))
    question = UserMessage(content=f"(Earlier: {earlier}) {said}" if earlier else said, source="user")
    # A note is about the user or about someone who was named, so the grammar allows no other opening.
    named = (
        [word for word in re.findall(r"\b[A-Z][a-z]+\b", f"{earlier} {said}") if content(word)]
        if is_english(said)
        else []
    )
    grammar = _GRAMMAR + "subject ::= " + " | ".join(f'"{name}"' for name in dict.fromkeys(["User", *named]))
    room = 60 + 3 * estimate_tokens(said)
    for _ in range(_ATTEMPTS):
        arguments = {"temperature": 0, "max_tokens": room, "hints": Hints("manager", prefix, grammar)}
        reply = await client.create([*prefix, question], extra_create_args=arguments)
        text = reply.content if isinstance(reply.content, str) else ""
        if reply.finish_reason == "length":
            text = text.rpartition("\n")[0]  # never half a note
            room = min(_ROOM_FOR_REASONING, client.remaining_tokens([*prefix, question]))
        if (notes := _read_notes(text)) is not None:
            return notes
    raise GaveUpError("it did not restate the message as facts")


def _read_notes(text: str) -> list[str] | None:
    """None if the reply is no answer at all; an empty list if it says that there is nothing to keep."""
    if re.fullmatch(r"\W*(none|nothing)\W*", text, re.IGNORECASE):
        return []
    for opening in reversed(list(re.finditer(r'\{\s*"facts"\s*:\s*\[', text))):
        try:
            facts = json.JSONDecoder().raw_decode(text, opening.start())[0]["facts"]
        except ValueError:
            continue
        return [fact.strip() for fact in facts if isinstance(fact, str) and fact.strip()]
    lines = [re.sub(r"^(?:[-*•]|\d+\.) ", "", line.strip()).rstrip(". ") for line in text.splitlines()]
    return [line for line in lines if "|" not in line and _NOTE.match(line) and not line.endswith(":")] or None
