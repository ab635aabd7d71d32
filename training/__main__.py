"""Trains an adapter of the embedded model. Run it again to go on from the last checkpoint."""

import argparse
import random
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ltm.memory_store.search.embedder import Vectors
from ltm.models.download import weights
from ltm.models.download.hub import Hub
from ltm.models.embeddings import encoders
from ltm.models.embeddings.runtime import open_tokenizer
from ltm.models.progress import Reporter
from ltm.settings import EMBEDDED_MODEL, load_settings
from training import chat_lessons, manager_lessons
from training.network import Network
from training.packing import Pack, Sample, packs
from training.tools import Example, Tools

EXAMPLES = Path(__file__).with_name("examples")
SEED = 15
_PACKS_A_STEP = 2
_WARM_UP_STEPS = 15
_LIKELIEST = 12
_STEPS_BETWEEN_CHECKPOINTS = 40


class Round(NamedTuple):
    first_rate: float
    last_rate: float
    repeated: int = 0
    """How many examples of earlier rounds are seen again."""


class Course(NamedTuple):
    read_examples: Callable[[Path], list[Example]]
    lessons: Callable[[Sequence[Example], Tools, random.Random], Iterator[list[Sample]]]
    rank: int
    pack_tokens: int
    rounds: Sequence[Round]


COURSES = {
    "manager": Course(
        manager_lessons.read_examples,
        manager_lessons.lessons,
        rank=16,
        pack_tokens=352,
        rounds=(Round(4e-4, 3e-4), Round(3e-4, 1e-4), Round(1.5e-4, 0, repeated=550)),
    ),
    "chat": Course(
        chat_lessons.read_examples,
        chat_lessons.lessons,
        rank=8,
        pack_tokens=420,
        rounds=(
            Round(6e-4, 2e-5),
            Round(2e-4, 0, repeated=260),
            Round(3e-4, 0, repeated=170),
            Round(2e-4, 0, repeated=600),
        ),
    ),
}


def packs_of(name: str, number: int, network: Network, hub: Hub) -> list[Pack]:
    course = COURSES[name]
    chance, model = random.Random(SEED + number), encoders.load(encoders.ENGLISH, hub)
    *before, examples = map(course.read_examples, sorted(EXAMPLES.glob(f"{name}/[0-9]"))[:number])
    examples += chance.sample([each for earlier in before for each in earlier], course.rounds[number - 1].repeated)
    chance.shuffle(examples)
    files = hub.fetch(EMBEDDED_MODEL, ["tokenizer.json"], "the tokenizer")
    tokenize = open_tokenizer(files["tokenizer.json"])

    def embed(texts: Sequence[str]) -> Vectors:
        rows = np.stack([model.embed(text) for text in texts])
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))

    def predict(tokens: list[int], count: int) -> list[list[tuple[int, float]]]:
        places, visible = torch.arange(len(tokens)), torch.ones(len(tokens), len(tokens), dtype=torch.bool).tril()
        logits, ids = network(torch.tensor(tokens), places, visible, places[-count:]).topk(_LIKELIEST)
        return [list(zip(*row, strict=True)) for row in zip(ids.tolist(), logits.softmax(-1).tolist(), strict=True)]

    with network.untrained():
        return list(packs(course.lessons(examples, Tools(embed, tokenize, predict), chance), course.pack_tokens))


def loss_of(network: Network, pack: Pack) -> torch.Tensor:
    visible = np.eye(len(pack.nodes), dtype=bool)
    for (parent, _), place in pack.nodes.items():
        visible[place] |= visible[parent] if parent >= 0 else False
    tokens, positions = torch.tensor([token for _, token in pack.nodes]), torch.tensor(visible.sum(1) - 1)
    places, targets, importance = map(torch.tensor, zip(*pack.targets, strict=True))
    wanted, rows = places.unique(return_inverse=True)
    logits = network(tokens, positions, torch.tensor(visible), wanted)
    return -(logits.log_softmax(-1)[rows, targets] * importance).sum()


def load_network(hub: Hub, rank: int) -> Network:
    path = weights.obtain(f"{EMBEDDED_MODEL}:Q4_0", hub)
    torch.manual_seed(SEED)
    if torch.cuda.is_available():
        torch.set_default_device("cuda")
        return Network(
            path, rank, torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float32, eight_bits=False
        )
    is_fast = bool(torch.cpu._is_avx512_bf16_supported())
    network = Network(path, rank, torch.bfloat16 if is_fast else torch.float32, eight_bits=is_fast)
    for layer in network.layers if is_fast else ():
        layer.compile(dynamic=True)
    return network


def train(name: str, folder: Path) -> None:
    rounds = COURSES[name].rounds
    hub, checkpoint = Hub(load_settings({}).cache, Reporter(print)), folder / "checkpoint.pt"
    network, done = load_network(hub, COURSES[name].rank), (1, 0)
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0, fused=True)
    if checkpoint.exists():
        adapter, moments, done = torch.load(checkpoint, map_location="cpu")
        network.load_state_dict(adapter)
        optimiser.load_state_dict(moments)
    for number, plan in list(enumerate(rounds, 1))[done[0] - 1 :]:
        every = packs_of(name, number, network, hub)
        steps = [every[n : n + _PACKS_A_STEP] for n in range(0, len(every), _PACKS_A_STEP)]
        first, started, losses = done[1] if number == done[0] else 0, time.monotonic(), []
        print(f"Round {number}: {sum(p.lessons for p in every):,} lessons")
        for step, batch in enumerate(steps[first:], first + 1):
            rate = plan.first_rate + (plan.last_rate - plan.first_rate) * step / len(steps)
            optimiser.param_groups[0]["lr"] = rate * min(step / _WARM_UP_STEPS, 1)
            for pack in batch:
                (loss := loss_of(network, pack)).backward()
                losses.append(loss.item() / pack.lessons)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 30)
            optimiser.step()
            optimiser.zero_grad()
            is_last = step == len(steps)
            if is_last or step % _STEPS_BETWEEN_CHECKPOINTS == 0:
                position = (number + 1, 0) if is_last else (number, step)
                torch.save((network.state_dict(), optimiser.state_dict(), position), checkpoint.with_suffix(".part"))
                checkpoint.with_suffix(".part").replace(checkpoint)
                network.write_adapter(folder / f"round-{number}.gguf")
            if is_last or step % 10 == 0:
                left = (time.monotonic() - started) / (step - first) * (len(steps) - step) / 60
                print(f"step {step} of {len(steps)}: loss {np.mean(losses):.2f}, {left:.0f} minutes left", flush=True)
                losses.clear()
    print(f"The adapter is {folder / f'round-{len(rounds)}.gguf'}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("adapter", choices=COURSES)
    parser.add_argument("--folder", type=Path, default=Path("build/training"), help="for checkpoints and adapters")
    options = parser.parse_args()
    (options.folder / options.adapter).mkdir(parents=True, exist_ok=True)
    train(options.adapter, options.folder / options.adapter)
