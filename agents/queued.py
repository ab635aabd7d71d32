"""Learning that is put off until a reply has been given."""

from dataclasses import replace
from datetime import datetime

from ltm.agents.digest import still_open
from ltm.agents.team import MemoryTeam
from ltm.memory_store import limits
from ltm.memory_store.job_log import Job
from ltm.memory_store.language.cues import is_off_the_record, may_hold_news
from ltm.memory_store.language.passages import sentences
from ltm.memory_store.language.secrets import mask_secrets, mask_unless_asked
from ltm.memory_store.learning_queue import Claim, LearningQueue
from ltm.memory_store.records import USER, Message, Outcome
from ltm.memory_store.turn import Line

_QUESTION_CHARS = 500
_AUTHOR = "proxy"


def is_worth_queueing(said: str) -> bool:
    return bool(said) and may_hold_news(said) and not is_off_the_record(said)


def enqueue(queue: LearningQueue, job_id: str, said: str, at: datetime, reply_before: str) -> Job:
    """Of the reply before it, only a closing question is kept: a bare "yes" makes no sense without it."""
    last = "".join(sentences(reply_before[-_QUESTION_CHARS:])[-1:])
    asked = mask_secrets(last) if last.endswith("?") else None
    safe = mask_unless_asked(limits.checked_text(said, "The message", limits.MESSAGE_CHARS))
    return queue.add(job_id, safe, asked, at)


async def learn_claimed(team: MemoryTeam, claim: Claim) -> Outcome:
    job = claim.job
    if not still_open(team, [Message(job.id, "", USER, job.said, job.at)]):
        return Outcome(notes=("What it states has been forgotten since.",))
    earlier = [*team.just_said(job.at), *([Line("assistant", job.asked)] if job.asked else [])]
    fenced = replace(team, store=claim.store)
    return await fenced.learn(job.said, job.at, earlier, age="old", by=_AUTHOR)  # it may have been overtaken
