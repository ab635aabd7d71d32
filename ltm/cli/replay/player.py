"""`ltm replay`: plays scripts through the real agents and checks what they expect."""

import asyncio
import re
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ltm.cli.options import given_settings, print_json, trace
from ltm.cli.output import Row, outcome_rows, print_rows, warn
from ltm.cli.replay.script import Script, Step, load_script
from ltm.memory import Memory
from ltm.memory_store.errors import StoreError
from ltm.memory_store.owners import Grants, checked_grants
from ltm.memory_store.records import with_offset
from ltm.models.recording import Recording
from ltm.roles.discovery import resolve_role
from ltm.settings import EMBEDDED_MODEL

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent


@dataclass
class Result:
    file: Path
    passed: bool = True
    failures: list[str] = field(default_factory=list)
    transcript: list[dict[str, str]] = field(default_factory=list)


def replay_all(options: Namespace) -> int:
    scripts = [(path, load_script(path)) for path in options.files]  # a typo shows before the first one runs
    show: Callable[[Iterable[Row]], None] = (lambda rows: None) if options.json else print_rows
    results = [_replay(path, script, options, show) for path, script in scripts]
    passed = sum(result.passed for result in results)
    print_json(results) if options.json else show([Row(f"{passed} passed, {len(results) - passed} failed", "bold")])
    return int(passed < len(results))


def _replay(path: Path, script: Script, options: Namespace, show: Callable[[Iterable[Row]], None]) -> Result:
    settings = given_settings(options)
    recording_path = path.with_suffix(".recording.json")
    spoken = script.spoken()
    recording = None
    with ExitStack() as stack:
        if not options.in_place and options.home is None and not options.store:
            settings |= {
                "home": stack.enter_context(tempfile.TemporaryDirectory(prefix="ltm-replay-")),
                "store": "",
                "incognito": False,
                "spaces": (),
            }
        if options.playback:
            recording = Recording.load(recording_path)
            if recording.data["script"] != spoken:
                raise StoreError(f"{path} has changed since it was recorded. Record it again with --record.")
            recorded = recording.data["settings"]
            # Never contacted: it only tells the agents that their model was one that calls tools.
            endpoint = (
                {"base_url": "http://recording.invalid", "local": False} if recorded["endpoint"] else {"local": True}
            )
            settings |= {"strategy": recorded["strategy"], "context": recorded["context"], **endpoint}
            settings |= {"model": EMBEDDED_MODEL if recorded.get("adapter") else "recording"}
            settings |= {"embeddings": "english" if "english_only" in recording.data else "off", "embeddings_url": ""}
        elif options.record:
            real = stack.enter_context(Memory(notify=warn, **settings))
            chosen, models = real.settings, real.models
            recorded = {
                "strategy": chosen.strategy,
                "context": chosen.context,
                "endpoint": chosen.base_url is not None,
                "model": Path(chosen.model or "").name,
                "adapter": chosen.has_adapters,
            }
            recording = Recording(
                {"script": spoken, "at": with_offset().isoformat(), "settings": recorded},
                (models.transport, models.encoder),
            )
        show([Row(str(path), "bold")])
        player = _Player(Result(path), settings | {"trace": trace if options.verbose else None}, recording, show)
        stack.callback(lambda: player.memory.close())
        asyncio.run(player.play(script))
    if recording:
        recording.save(recording_path) if options.record else recording.require_played()
    result = player.result
    result.passed = not result.failures
    show([Row(f"PASS {path}\n", "green") if result.passed else Row(f"FAIL {path}\n", "red")])
    return result


class _Player:
    def __init__(
        self,
        result: Result,
        settings: dict[str, Any],
        recording: Recording | None,
        show: Callable[[Iterable[Row]], None],
    ) -> None:
        self.result, self._settings, self._recording, self._show = result, settings, recording, show
        self.memory = Memory(notify=warn, **settings)

    async def play(self, script: Script) -> None:
        given, role = dict(self.memory.settings.spaces), script.role
        every = spaces = given | checked_grants(list(script.spaces), "write")
        self._start(every)
        for name in {script.role, *(step.role for step in script.steps)}:  # a typo shows before the first message
            if name:
                resolve_role(self.memory.settings, name)
        for space, facts in ((None, script.memory), *script.spaces.items()):
            self.memory.add(facts, space=space, at=self._clock())  # prompts show a fact's date
        self._agent = self._new_agent(role)
        for number, step in enumerate(script.steps, 1):
            if step.starts_anew:
                await self._agent.end()
                self._settings["user"], role = (
                    step.user or self._settings["user"],
                    role if step.role is None else step.role,
                )
                spaces = spaces if step.spaces is None else given | {name: every[name] for name in step.spaces}
                self._start(spaces)
                self._agent = self._new_agent(role)
                self._show([Row(f"(now {step.user})" if step.user else "(restart)", "dim")])
            reply = await self._say(step.say, role or "assistant") if step.say else ""
            shared = (fact.text for name in every for fact in self.memory.with_spaces(every).space(name).facts())
            found = {"reply": [reply], "memory": [fact.text for fact in self.memory.facts()], "space": list(shared)}
            for failure in _failures(step, found):
                self.result.failures.append(f"step {number}: {failure}")
                self._show([Row(f"✗ {self.result.failures[-1]}", "red")])

    def _start(self, spaces: Grants) -> None:
        self.memory.close()
        self._settings["spaces"] = spaces
        self.memory = Memory(notify=warn, **self._settings)
        if self._recording:
            self.memory.models.play(self._recording)

    def _new_agent(self, role: str | None) -> "ConversingAgent":
        agent = self.memory.agent(role=role or None, task="replay")
        agent.clock = self._clock
        return agent

    def _clock(self) -> datetime:
        """In a recording, "yesterday" must mean the same day on every run."""
        return datetime.fromisoformat(self._recording.data["at"]) if self._recording else with_offset()

    async def _say(self, message: str, speaker: str) -> str:
        self._show([Row(f"{self.memory.user}> {message}")])
        reply = "".join([piece async for piece in self._agent.reply(message)])
        self._show([Row(f"{speaker}> {reply}")])
        self._show(outcome_rows(await self._agent.remember(), quiet=True))
        self.result.transcript.append({"user": self.memory.user, "say": message, "reply": reply})
        return reply


def _failures(step: Step, found: dict[str, list[str]]) -> Iterator[str]:
    for name, texts in found.items():
        for wanted, patterns in ((True, getattr(step, f"{name}_has")), (False, getattr(step, f"{name}_lacks"))):
            for pattern in patterns:
                if any(re.search(pattern, text, re.IGNORECASE) for text in texts) != wanted:
                    yield f"the {name} should {'' if wanted else 'not '}match /{pattern}/"
