"""Tells the user's own words from what a chat front end sends in the user's role, by the form of its templates.

These are the forms of Open WebUI 0.12 and of LibreChat.
"""

import re

_USERS_LINE = re.compile(r"^[^\w\n]{0,4}(?:user|human)\**:", re.IGNORECASE | re.MULTILINE)
_ASSISTANTS_LINE = re.compile(r"^[^\w\n]{0,4}(?:assistant|ai)\**:", re.IGNORECASE | re.MULTILINE)
_HEADS_A_TRANSCRIPT = re.compile(r"(?:conversation|chat|history):\s*\Z", re.IGNORECASE)
_BLANK_LINE = re.compile(r"\n\r?\n")
_HEADING = "### Task:\n"
_OPENS_A_TASK = (
    f"{_HEADING}Summarize the conversation history that will be compacted",
    "Your task is to reflect the speaker's likely facial expression",
    "You have been provided with a set of responses from various models",
    'History:\nUSER: """',
    "Analyze this conversation and provide:\n1. The detected language",
    "# Current Chat:\n\n",
)
# The other templates, and those that an administrator has reworded, are known by how they bring in the chat.
_WITHIN_A_TASK = ("</chat_history>", "\n\nConversation:\nUser: ", "\n||>Response:\n")
_OPENS_A_TASKS_INSTRUCTIONS = ("Available Tools:", "You are a text-to-speech renderer.")
_RETRIEVED = ("context", "attached_files", "source", "documents?", "file", "attachment", "search_results?")
_PASTED = ("conversation", "transcript")
_ATTACHED, _ENDS_THE_ATTACHED = "Attached document(s):\n```md", re.compile(r"\n\n```(?=\n|\Z)")
_APPENDED = re.compile(r"\n#### (?:Code Interpreter|Tools Available)\n")
_OWN_QUERY = re.compile(r"\s*<user_query>(.*?)</user_query>(.*)", re.DOTALL)


def is_a_task(message: str, instructions: str) -> bool:
    """Whether it is the front end's own request, as for a title. `instructions` is the system message."""
    opens_as_one = message.startswith(_OPENS_A_TASK) or instructions.startswith(_OPENS_A_TASKS_INSTRUCTIONS)
    return opens_as_one or any(mark in message for mark in _WITHIN_A_TASK)


def own_words(message: str) -> str:
    return _without_a_transcript(_APPENDED.split(_without_retrieved(message))[0].strip()).strip()


def _without_a_transcript(text: str) -> str:
    """Nothing marks where its last turn ends, so only the message's last paragraph counts as coming after it."""
    users, assistants = list(_USERS_LINE.finditer(text)), list(_ASSISTANTS_LINE.finditer(text))
    if not users or not (assistants or _HEADS_A_TRANSCRIPT.search(text[: users[0].start()][-100:])):
        return text
    turns = sorted(line.start() for line in users + assistants)
    _, *paragraphs = _BLANK_LINE.split(text[turns[-1] :].partition(":")[2].lstrip("* \r\n"))
    return "\n".join([text[: turns[0]].rstrip(), *paragraphs[-1:]])


def _without_retrieved(text: str) -> str:
    """Each from its first opening to its last closing, so that a document cannot close its own wrapper."""
    if text.startswith(_HEADING) and "</context>" in text:  # the template, and then what the user typed
        text = text.rpartition("</context>")[2]
        if query := _OWN_QUERY.match(text):
            text = query[2].strip() or query[1]
    if (start := text.find(_ATTACHED)) >= 0:
        text = text[:start] + (_ENDS_THE_ATTACHED.split(text[start:])[1:] or [""])[-1]
    for tag in _RETRIEVED + _PASTED:
        opening = re.search(rf"(?i)<{tag}[\s>]", text)
        if opening and (closings := list(re.compile(rf"(?i)</{tag}>").finditer(text, opening.end()))):
            text = f"{text[: opening.start()]}\n{text[closings[-1].end() :]}"
    return text
