"""Tells the user's own words from what a chat front end sends in the user's role, by the form of its templates.

These are the forms of Open WebUI 0.12 and of LibreChat.
"""

import re

_TRANSCRIPT_TAG = re.compile(r"</(chat_history|conversation|transcript)>", re.IGNORECASE)
_USERS_LINE = re.compile(r"^[^\w\n]{0,4}(?:user|human)\**:", re.IGNORECASE | re.MULTILINE)
_ASSISTANTS_LINE = re.compile(r"^(?:[^\w\n]{0,4}(?:assistant|ai)\**|\|\|>response):", re.IGNORECASE | re.MULTILINE)
_HEADS_A_TRANSCRIPT = re.compile(r"(?:conversation|chat|history):\s*\Z", re.IGNORECASE)
_OPENS_A_TASK = (
    "### Task:",
    "Your task is to reflect the speaker's likely facial expression",
    "You have been provided with a set of responses from various models",
)
_OPENS_A_TASKS_INSTRUCTIONS = ("Available Tools:", "You are a text-to-speech renderer.")
_RETRIEVED = ("context", "attached_files", "source", "documents?", "file", "attachment", "search_results?")
_ATTACHED, _ENDS_THE_ATTACHED = "Attached document(s):\n```md", re.compile(r"\n\n```(?=\n|\Z)")
_APPENDED = re.compile(r"\n#### (?:Code Interpreter|Tools Available)\n")
_OWN_QUERY = re.compile(r"\s*<user_query>(.*?)</user_query>(.*)", re.DOTALL)


def own_words(message: str, instructions: str) -> str:
    """Nothing if it is the front end's own request, as for a title. `instructions` is the system message."""
    text = _APPENDED.split(_without_retrieved(message))[0].strip()
    is_a_task = text.startswith(_OPENS_A_TASK) or instructions.startswith(_OPENS_A_TASKS_INSTRUCTIONS)
    return "" if is_a_task or _TRANSCRIPT_TAG.search(message) or _holds_a_transcript(text) else text


def _holds_a_transcript(text: str) -> bool:
    user = _USERS_LINE.search(text)
    return bool(user and (_ASSISTANTS_LINE.search(text) or _HEADS_A_TRANSCRIPT.search(text[: user.start()][-100:])))


def _without_retrieved(text: str) -> str:
    """Each from its first opening to its last closing, so that a document cannot close its own wrapper."""
    if text.startswith(_OPENS_A_TASK[0]) and "</context>" in text:  # the template, and then what the user typed
        text = text.rpartition("</context>")[2]
        if query := _OWN_QUERY.match(text):
            text = query[2].strip() or query[1]
    if (start := text.find(_ATTACHED)) >= 0:
        text = text[:start] + (_ENDS_THE_ATTACHED.split(text[start:])[1:] or [""])[-1]
    for tag in _RETRIEVED:
        opening = re.search(rf"<{tag}[\s>]", text)
        if opening and (closings := list(re.compile(rf"</{tag}>").finditer(text, opening.end()))):
            text = f"{text[: opening.start()]}\n{text[closings[-1].end() :]}"
    return text
