"""Gets model files from the Hugging Face hub, once, and finds them again with no network."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ltm.memory_store.errors import ModelError
from ltm.models.progress import Reporter

if TYPE_CHECKING:
    from ltm.models.download.transfer import Transfer

# Thresholds, classifiers and adapters were fitted to these very weights.
REVISIONS = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF": "2d4a76a30b4af41ecd395c35725ac11688d4cfe4",
    "HuggingFaceTB/SmolLM3-3B": "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "cross-encoder/nli-deberta-v3-xsmall": "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


class Hub:
    def __init__(self, cache: Path, reporter: Reporter) -> None:
        self.cache = cache
        self.reporter = reporter
        self.may_download = True

    def folder(self, repo: str) -> Path:
        """A model that is named by an absolute path is that folder."""
        return Path(repo) if Path(repo).is_absolute() else self.cache / repo.replace("/", "--")

    def on_disk(self, repo: str, name: str) -> Path | None:
        """Our own copy, or one that another program has put in the Hugging Face cache."""
        if (own := self.folder(repo) / name).exists():
            return own
        if Path(repo).is_absolute():
            return None
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(repo, name, revision=REVISIONS.get(repo))
        return Path(cached) if isinstance(cached, str) else None

    def fetch(self, repo: str, names: Sequence[str], purpose: str) -> dict[str, Path]:
        if not all(self.on_disk(repo, name) for name in names):
            self._transfer(repo).fetch(repo, names, purpose)
        return {name: self.on_disk(repo, name) or Path() for name in names}

    def offers(self, repo: str, name: str, statuses_for_no: Sequence[int] = (404,)) -> bool:
        return self._transfer(repo).offers(repo, name, statuses_for_no)

    def file_names(self, repo: str) -> list[str]:
        return self._transfer(repo).file_names(repo)

    def _transfer(self, repo: str) -> Transfer:
        if not self.may_download:
            raise ModelError(f"{repo} has not been downloaded yet.")
        from ltm.models.download.transfer import Transfer  # it takes longer to import than a search takes

        return Transfer(self)


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
