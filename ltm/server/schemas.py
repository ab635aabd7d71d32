"""The bodies of the API's requests and answers."""

from dataclasses import asdict
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from ltm.memory_store import limits
from ltm.memory_store.messages.queue_table import JobState
from ltm.memory_store.owners import Grant
from ltm.memory_store.records import (
    Change,
    Edit,
    Erasure,
    Fact,
    FactHit,
    MemoryInfo,
    Message,
    MessageHit,
    Outcome,
    Proposal,
    Reason,
    Revision,
    Status,
    Usage,
)

ITEMS_PER_REQUEST = 10_000
FactText = Annotated[str, Field(min_length=1, max_length=limits.FACT_CHARS)]
Text = Annotated[str, Field(min_length=1, max_length=limits.MESSAGE_CHARS)]
Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARS)]
Next = Annotated[str | None, Field(description="The `cursor` of the next page, or null on the last one")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Labelled(Body):
    tags: list[str] | None = Field(None, examples=[["billing"]])
    metadata: dict[str, Any] | None = Field(None, examples=[{"ticket": 7}])
    expires: str | None = Field(None, description="The last day on which it holds", examples=["2027-01-31"])

    def labels(self) -> dict[str, Any]:
        """Those that were sent, also as null."""
        return {name: getattr(self, name) for name in Labelled.model_fields if name in self.model_fields_set}


class NewFacts(Labelled):
    facts: list[FactText] = Field(max_length=ITEMS_PER_REQUEST, examples=[["User keeps bees"]])


class SeenFact(Labelled):
    text: FactText | None = None


class FactUpdate(SeenFact):
    pinned: StrictBool | None = None
    was: SeenFact | None = Field(None, description="As you last saw it. If one of these has changed since: 409")


class Said(Labelled):
    text: Text | None = Field(None, examples=["I moved to Porto"])
    messages: list[dict[str, Any]] | None = Field(
        None, description="In place of `text`, each with `role` and `content`"
    )
    at: datetime | None = Field(None, description="When it was said")


class ContextRequest(Body):
    message: str = Field(max_length=limits.MESSAGE_CHARS, examples=["Can I get my money back?"])
    budget: int = Field(limits.CONTEXT_TOKENS, description="The most tokens that the text may take")
    seen: list[str] = Field([], max_length=ITEMS_PER_REQUEST, description="The messages that the prompt has already")
    at: datetime | None = Field(None, description="When it was said")
    messages: StrictBool = Field(True, description="With false, no conversation is quoted")
    spaces: list[str] | None = Field(None, description="Which spaces to read too. By default, those of the token")
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    since: str | None = None
    until: str | None = None


class Held(Body):
    before: FactText | None = None
    after: FactText | None = None
    reason: Name | None = None
    labels: Labelled | None = None


class ProposedRevision(Body):
    reason: Reason
    before: list[FactText] = Field(max_length=ITEMS_PER_REQUEST)
    after: list[FactText] = Field([], max_length=ITEMS_PER_REQUEST)
    because_of: list[FactText] = Field([], max_length=ITEMS_PER_REQUEST)


class Approval(Body):
    held: list[Held] | None = Field(None, max_length=ITEMS_PER_REQUEST, description="As an earlier answer gave it")
    revisions: list[ProposedRevision] | None = Field(
        None, max_length=ITEMS_PER_REQUEST, description="In place of `held`, those of a reflection"
    )


class YesOrNo(Body):
    yes: StrictBool


class NewMessage(Body):
    speaker: Name
    text: str = Field(max_length=limits.MESSAGE_CHARS)
    id: Name | int | None = None
    at: datetime | None = None


class NewMessages(Body):
    messages: list[NewMessage] = Field(max_length=ITEMS_PER_REQUEST)
    session: Name | None = Field(None, description="Without one, a new conversation starts")


class Undo(Body):
    change: int | Name | None = Field(None, description="A change's number or a fact's id; by default the last change")


class Erase(Body):
    fact: Text | None = Field(None, description="A fact's id, its text, or words that only it holds")
    all: StrictBool = False
    revoke: StrictBool = Field(False, description="With `all`: also the user's tokens, or the grants for the space")
    dry_run: StrictBool = False
    include: list[Text] = Field([], max_length=ITEMS_PER_REQUEST, description="Texts from a dry run's `word_still_in`")
    preview: Name | None = Field(None, description="From a dry run. Exactly that is erased, or nothing (409)")


class ProfileStep(Body):
    memory_template: Text = Field(examples=["<name>${user_name}</name><hobbies>${user_hobbies}</hobbies>"])
    user_input: str | None = Field(None, description="What to learn from first. Without it, no chat model is called")


class Extraction(Body):
    chat_history: list[dict[str, Any]] = Field(max_length=1_000, examples=[[{"role": "user", "content": "I row"}]])
    memories: list[dict[str, Any]] = Field([], max_length=ITEMS_PER_REQUEST, examples=[[{"id": 1, "memory": "Skis"}]])
    is_talk: StrictBool = False


class ErrorDetail(BaseModel):
    type: str
    message: str


class Failure(BaseModel):
    status: Literal["failed"]
    error: ErrorDetail


class Result(BaseModel):
    status: Status
    edits: list[Edit]
    known: list[str] = Field(description="Facts that were already there")
    notes: list[str] = Field(description="What was left out, and why")
    held: list[Proposal] = Field(description="Changes that wait for the user's yes")
    messages: int = Field(description="How many an import kept, or an undo brought back. Negative if it took them away")
    usage: Usage = Field(description="The calls to the chat model, and their tokens")

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        return cls.model_validate(outcome, from_attributes=True)


class ImportResult(Result):
    conversations: int = Field(description="How many are new, or have new messages")
    formats: dict[str, int] = Field(description="Each format that was recognised, with its number of files")
    skipped: dict[str, int] = Field(description="Each reason for leaving something out, with how often")


class Reflected(BaseModel):
    revisions: list[Revision]
    questions: list[list[str]] = Field(description="Pairs of facts that contradict each other")
    notes: list[str] = Field(description="What was refused, and why")
    usage: Usage


class Done(BaseModel):
    status: Literal["deleted"]


class ListedFact(BaseModel):
    id: str
    text: str
    learned_at: datetime
    source: str | None
    replaces: str | None
    tags: list[str]
    metadata: dict[str, Any]
    expires: date | None
    space: str | None
    pinned: bool = Field(description="It goes with every chat turn")


class Facts(BaseModel):
    facts: list[ListedFact]
    total: int
    tags: list[str] = Field(description="The commonest tags in all of the memory")
    next: Next


class ForgottenFact(BaseModel):
    id: str
    text: str
    forgotten_at: datetime


class ForgottenFacts(BaseModel):
    facts: list[ForgottenFact]
    total: int
    next: Next


class FactHits(BaseModel):
    hits: list[FactHit]


class ContextAnswer(BaseModel):
    text: str = Field(description="What to put in the prompt")
    facts: list[Fact]
    messages: list[MessageHit]
    tokens: int


class Users(BaseModel):
    users: list[MemoryInfo]
    next: Next


class Spaces(BaseModel):
    spaces: list[MemoryInfo]
    next: Next


class MessageHits(BaseModel):
    hits: list[MessageHit]


class Messages(BaseModel):
    messages: list[Message]
    next: Next


class Recorded(BaseModel):
    status: Status
    messages: list[Message] = Field(description="Those that were new")
    notes: list[str] = Field(description="What was left out, and why")


class ListedConversation(BaseModel):
    session: str
    title: str
    started_at: datetime
    last_at: datetime
    messages: int
    passage: str | None = Field(description="With `q`, the part of a message that matches best")


class Conversations(BaseModel):
    conversations: list[ListedConversation]
    next: Next


class Changes(BaseModel):
    changes: list[Change] = Field(description="Newest first")
    next: Next


class Erased(BaseModel):
    status: Literal["erased", "dry run"]
    facts: list[str]
    earlier_versions: list[str]
    messages: list[str]
    still_mentioned_in: list[str] = Field(description="Other facts that repeat it, and that stay")
    word_still_in: list[str] = Field(description="What is near it but unsure, and stays unless it is included")
    files: list[str] = Field(description="The names of the files that go whole")
    backups: list[str] = Field(description="The names of the user's own copies of the memory file, which stay")
    preview: str = Field(description="Stands for what goes")
    notes: list[str] = Field(description="What else goes or stays")

    @classmethod
    def of(cls, erasure: Erasure, *, dry_run: bool) -> Self:
        names = {kind: [path.name for path in getattr(erasure, kind)] for kind in ("files", "backups")}
        return cls.model_validate({"status": "dry run" if dry_run else "erased", **asdict(erasure), **names})


class Profile(BaseModel):
    action: str = Field(description="add_user_memory, update_user_memory, or reply if nothing changed")
    longterm_memory_space: str
    notes: list[str] = Field(default=[], description="What was refused or would need a yes, if anything")


class Extracted(BaseModel):
    replies: list[dict[str, int | str]]
    removed: list[int] = []
    notes: list[str] = Field(default=[], description="What was refused or would need a yes, if anything")


class QueuedMessage(BaseModel):
    id: str
    said: str
    at: datetime
    state: JobState
    attempts: int
    error: str | None
    result: Result | None


class Queue(BaseModel):
    jobs: list[QueuedMessage]
    next: Next


class Identity(BaseModel):
    user: str
    admin: bool
    model: str = Field(description="Where chat messages go")
    spaces: dict[str, Grant] = Field(description="The token's grants")
    incognito: bool = Field(description="The server writes nothing")
    keeps_conversations: bool
