"""The kinds of memory that a role's `memory` can name, and the base class for your own."""

from ltm.memories.artifacts import ArtifactMemory
from ltm.memories.base import PromptMemory
from ltm.memories.buffers import BufferMemory, SummaryBufferMemory
from ltm.memories.facts import FactMemory

__all__ = ["ArtifactMemory", "BufferMemory", "FactMemory", "PromptMemory", "SummaryBufferMemory"]
