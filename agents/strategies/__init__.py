"""The ways in which the manager comes to its tool calls."""

from collections.abc import AsyncGenerator
from typing import TypeVar

from ltm.agents.proxy import Calls, Result

R = TypeVar("R")
Strategy = AsyncGenerator[Calls | R, list[Result]]
"""Yields tool calls and is sent their results. The last thing that it yields is its own result."""


class GaveUpError(Exception):
    """The model gave no usable answer."""
