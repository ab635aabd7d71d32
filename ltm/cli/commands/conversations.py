"""The commands for conversations, and for search."""

import sys
from argparse import Namespace
from dataclasses import asdict

from ltm.cli import output
from ltm.cli.labels import given_labels
from ltm.cli.options import agrees, find_conversation, open_for_reading, open_memory, open_target, show
from ltm.cli.output import Row, print_rows
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError, NotFoundError, StoreError


def run_chat(options: Namespace) -> int:
    from ltm.cli.chat.loop import chat

    with open_for_reading(options) as memory:
        return chat(memory, options.resume, options.role, options.task, options.learn)


def run_roles(options: Namespace) -> int:
    roles = open_memory(options).roles()
    listed = [{name: getattr(role, name) for name in ("name", "access", "description", "source")} for role in roles]
    width = max((len(role.name) for role in roles), default=0)
    rows = [Row(output.one_line(f"{role.name:{width}}  {role.access:5}  {role.description[:100]}")) for role in roles]
    return show(options, listed, rows, "There are no roles. Name their folder with --roles or LTM_ROLES.")


def run_replay(options: Namespace) -> int:
    from ltm.cli.replay.player import replay_all

    return replay_all(options)


def run_conversations(options: Namespace) -> int:
    memory = open_target(options)
    if options.delete and not (options.session or "").strip():
        raise InvalidInputError("Say which conversation to delete, by its id.")
    if options.session is None:
        kept = memory.conversations()
        return show(options, kept, output.conversation_rows(kept), "No conversation is kept.")
    conversation = find_conversation(memory, options.session)
    if not options.delete:
        messages = memory.messages(conversation.session)
        return show(options, messages, output.message_rows(messages))
    if options.yes and conversation.session != options.session:  # a script's ticket-1 does not mean ticket-10
        raise NotFoundError(f'With --yes, give the whole id, such as "{conversation.session}". Nothing was deleted.')
    if not options.yes:
        print_rows([Row("This will be deleted for good:"), *output.conversation_rows([conversation])], aside=True)
        if not agrees("Delete it?"):
            raise StoreError(f'Nothing was deleted. To agree, give "{conversation.session}" with --delete --yes.')
    memory.forget_session(conversation.session)
    done = "Deleted. Facts that were learned from it stay; erase removes those."
    return show(options, {"status": "deleted", **asdict(conversation)}, [Row(done)])


def run_search(options: Namespace) -> int:
    memory, query = open_for_reading(options), " ".join(options.query)
    where = given_labels(options)
    if options.messages and where:
        raise InvalidInputError("--tag, --metadata, --since and --until filter facts, and not --messages.")
    if options.messages:
        messages = memory.search_messages(query, options.k)
        return show(options, messages, output.message_hit_rows(messages), "No message is relevant to that.")
    facts = memory.search(query, options.k, **where)
    return show(
        options, facts, output.fact_hit_rows(facts), "No fact is relevant to that. --messages searches conversations."
    )


def run_context(options: Namespace) -> int:
    message = sys.stdin.read(limits.MESSAGE_CHARS + 1) if options.message == "-" else options.message
    context = open_for_reading(options).context(message, budget=options.budget, **given_labels(options))
    return show(options, context if options.json else context.text, [Row(context.text)], "Memory has nothing for that.")
