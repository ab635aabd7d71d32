"""The `steps` strategy, for models that can neither call tools nor copy a list.

A small model restates and points well, and judges badly, so it never judges. Each step is a module of its own:

- `sorting`, by `kinds`: is a sentence news, a request to forget, make-believe, or nothing?
- `notes`, by `restate`: the model turns news into short third-person notes, which code checks.
- `judge`, by `pairs`: does a note repeat an old claim, outdate it, or stand beside it?
- `swap_check`, by `amend`: has one detail of a fact changed? The model picks it from `swaps`, and code decides.
- `forgetting`: which claims does a request to forget mean?
- `checks`, by `evidence` and `grounds`: do the user's words support the plan? They stand in for the review.
- `strategy`: runs them in order on a `plan`, and issues the tool calls.
"""

from ltm.agents.steps.strategy import Steps

__all__ = ["Steps"]
