"""How slow work in the store reports on itself."""

from collections.abc import Callable
from contextlib import AbstractContextManager

Progress = Callable[[str], AbstractContextManager[Callable[[float], None]]]
"""Is given a label, and yields a function that takes each finished share of the work."""
