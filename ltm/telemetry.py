"""OpenTelemetry spans. They hold counts, names of models and types of errors, and never anything that a user said."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

from ltm.memory_store.files import last_part

Attributes = dict[str, str | int | bool]


@contextmanager
def span(name: str, attributes: Mapping[str, str] | None = None, *, is_current: bool = True) -> Iterator[Attributes]:
    """What is put in the dict is recorded at the end. A span that ends in another task cannot be the current one."""
    found: Attributes = {**(attributes or {})}
    # Whoever has set up an exporter has imported it. A command that has not is spared the time.
    if "opentelemetry.trace" not in sys.modules:
        yield found
        return
    from opentelemetry import trace

    kind = trace.SpanKind.CLIENT if "gen_ai.operation.name" in found else trace.SpanKind.INTERNAL
    started = trace.get_tracer("ltm").start_span(name, kind=kind, attributes=found)
    try:
        # An error's message may quote the user.
        quiet = trace.use_span(started, record_exception=False, set_status_on_exception=False)
        with quiet if is_current else nullcontext():
            yield found
    except Exception as error:
        found["error.type"] = type(error).__name__
        raise
    finally:
        if "error.type" in found:
            started.set_status(trace.StatusCode.ERROR)
        started.set_attributes(found)
        started.end()


def model_call(model: str | None, operation: str = "chat") -> AbstractContextManager[Attributes]:
    """By OpenTelemetry's conventions for generative AI. A model that is a file goes by its name, without its folder."""
    name = last_part(model) if model else None
    named = {"gen_ai.request.model": name} if name else {}
    return span(f"{operation} {name or ''}".strip(), {"gen_ai.operation.name": operation, **named}, is_current=False)


def tokens(usage: object) -> Attributes:
    """From the `usage` of a chat completion."""
    given = usage if isinstance(usage, dict) else {}
    counts = {"input": given.get("prompt_tokens"), "output": given.get("completion_tokens")}
    return {f"gen_ai.usage.{kind}_tokens": count for kind, count in counts.items() if isinstance(count, int)}
