"""Learning that is put off until a reply has been given."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ltm.agents.dependencies import Dependencies
from ltm.agents.learning.messages import learn, recent_lines
from ltm.memory_store import limits
from ltm.memory_store.language.off_the_record import OffTheRecord
from ltm.memory_store.language.passages import sentences
from ltm.memory_store.language.secrets import MASK, NOTE, Masker
from ltm.memory_store.messages.queue import Claim, LearningQueue
from ltm.memory_store.messages.queue_table import Job
from ltm.memory_store.records import USER, Line, Message, Outcome

_QUESTION_CHARS = 500
_LINES_MASKED = 20
_AUTHOR = "proxy"


def enqueue(queue: LearningQueue, job_id: str, said: str, at: datetime, earlier: Sequence[Line]) -> Job:
    """Of the reply before it, only a closing question is kept: a bare "yes" makes no sense without it."""
    masker, private, last = Masker(), OffTheRecord(), ""
    for place, line in enumerate(earlier, 1 - len(earlier)):
        text = masker.mask(line.text, is_reply=line.speaker != USER) if -place < _LINES_MASKED else ""
        last = text if private.admits(*line) and line.speaker != USER else ""
    question = "".join(sentences(last[-_QUESTION_CHARS:])[-1:])
    safe = masker.mask_unless_asked(limits.checked_text(said, "The message", limits.MESSAGE_CHARS))
    return queue.add(job_id, safe, question if question.endswith("?") else None, at)


async def learn_claimed(deps: Dependencies, claim: Claim) -> Outcome:
    job = claim.job
    earlier = [*recent_lines(deps, job.at), *([Line("assistant", job.asked)] if job.asked else [])]
    message = Message(job.id, "", USER, job.said, job.at)  # if it is kept, it has the job's id
    outcome = await learn(replace(deps, store=claim.store), [message], earlier, age="old", by=_AUTHOR)
    return outcome + Outcome(notes=(NOTE,) if MASK in job.said else ())
