"""Taking memory in, writing it out, and erasing it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ltm.api.base import checked_reference, in_a_thread, run_sync
from ltm.api.conversations import ConversationApi
from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts.labels import has_labels
from ltm.memory_store.owners import private_ending
from ltm.memory_store.records import Erasure, Imported
from ltm.memory_store.store import Store

if TYPE_CHECKING:
    from ltm.memory_store.transfer.finding import Upload

_NEAREST_JUDGED = 300


class TransferApi(ConversationApi):
    def export(self, format: str = "pipe") -> str:
        """The memory as `pipe`, `json` (with history), `csv` or `markdown`."""
        from ltm.memory_store.transfer.export import export

        storage = self._wiring.store.storage
        exported = storage.read(lambda journal, facts: export(journal, facts, format, storage.owner.space))
        if format in ("pipe", "markdown") and any(map(has_labels, storage.facts())):
            self._wiring.notify(
                f"The format {format} leaves out tags, metadata, expiry and the facts that have expired. "
                "json and csv keep them."
            )
        return exported

    def import_file(
        self,
        path: str | Path | Iterable[str | Path],
        *,
        dry_run: bool = False,
        encoding: str | None = None,
        learn: bool = False,
        from_user: str | None = None,
    ) -> Imported:
        """Add the facts and conversations of files, folders or archives as one change. A bad row stops all of it.

        With `learn`, facts are also learned from what the user said in those conversations. `from_user` says whose
        to take from a file that holds several users'.
        """
        given = [path] if isinstance(path, str | os.PathLike) else list(path)
        if not given or "" in given:
            raise InvalidInputError("Name a file or a folder to import.")
        paths = [Path(each).expanduser() for each in given]
        return self.import_from(paths, dry_run=dry_run, encoding=encoding, learn=learn, from_user=from_user)

    def import_from(
        self, given: Sequence[Path | Upload], *, dry_run: bool, encoding: str | None, learn: bool, from_user: str | None
    ) -> Imported:
        """For the server, whose files have no path. The manual does not show it."""
        from ltm.memory_store.transfer.importing import import_files
        from ltm.memory_store.transfer.items import ALREADY_KEPT

        wiring = self._wiring
        progress = wiring.resources.models.reporter.task
        summary, change_id, to_learn = import_files(
            wiring.store,
            given,
            progress,
            self._summarized,
            dry_run=dry_run,
            encoding=encoding,
            learn=learn,
            from_user=from_user,
        )
        if not dry_run and (summary.messages or ALREADY_KEPT in summary.skipped):
            wiring.recall.fill_cache()
        if not to_learn:
            return summary
        from ltm.agents.learning.conversations import learn_imported

        deps = replace(wiring.deps, store=Store(wiring.store.storage, part_of=change_id))
        both = summary + run_sync(learn_imported(deps, to_learn, progress))
        return replace(summary, edits=both.edits, known=both.known, notes=both.notes, usage=both.usage)

    def erase(
        self, id_or_text: str, *, dry_run: bool = False, include: Iterable[str] = (), preview: str | None = None
    ) -> Erasure:
        """Remove a fact, its earlier versions and the messages that reveal it, for good.

        `include` adds texts from a dry run's `word_still_in`. With its `preview`, exactly that goes, or nothing.
        """
        from ltm.memory_store.erasure import erase
        from ltm.memory_store.erasure.judge import Judge
        from ltm.memory_store.erasure.others import Others

        wiring, named = self._wiring, checked_reference(id_or_text)
        also = limits.checked_texts(include, "An item of `include`", limits.MESSAGE_CHARS)
        judge = Judge(
            lambda: wiring.resources.models.encoders,
            lambda fact: wiring.recall.nearest(fact, _NEAREST_JUDGED),
            requires_models=not dry_run and preview is None and wiring.settings.embeddings != "off",
        )
        others = Others(wiring.resources.backend, wiring.notify)
        return erase.erase(wiring.store.storage, others, judge, named, also, dry_run=dry_run, preview=preview)

    def erase_all(self, *, dry_run: bool = False, revoke: bool = False) -> Erasure:
        """Remove everything that is kept for this user or space, for good. With `revoke`, its tokens or grants too."""
        from ltm.memory_store.backends.api_tokens import ApiTokens
        from ltm.memory_store.erasure import erase
        from ltm.memory_store.erasure.others import Others

        storage = self._wiring.store.storage
        if revoke and not dry_run:  # first, or a program that holds one could write again at once
            storage.require_writable()
            ApiTokens(self._wiring.resources.backend).revoke_for(storage.owner)
        backend, ending = self._wiring.resources.backend, private_ending(storage.owner.name)
        private = [] if storage.owner.is_space else [o for o in backend.owners() if (o.space or "").endswith(ending)]
        spaces = [backend.open(owner, read_only=storage.read_only, notify=self._wiring.notify) for owner in private]
        others = Others(backend, self._wiring.notify)
        if not dry_run:
            storage.require_writable()
            others.hide_replies(storage, None)
        parts = [(erase.plan_all if dry_run else erase.erase_all)(each) for each in (storage, *spaces)]
        signed = ", ".join(others.drop_author(storage.owner, dry_run=dry_run))
        return Erasure(
            notes=(f"The user's name goes from the history of these spaces too: {signed}.",) if signed else (),
            facts=tuple(fact for part in parts for fact in part.facts),
            files=tuple(path for part in parts for path in part.files),
            backups=tuple(path for part in parts for path in part.backups),
        )

    aexport, aimport_file = in_a_thread(export), in_a_thread(import_file)
    aerase, aerase_all = in_a_thread(erase), in_a_thread(erase_all)
