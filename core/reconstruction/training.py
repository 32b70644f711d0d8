"""The loop that every trained method shares: stopping point, checkpoints and loss curves."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from voxelsight.core.arrays import Floats, Indices, unit_rows
from voxelsight.core.errors import ComputationError, InputError
from voxelsight.core.reconstruction.journal import HELD_OUT, Journal, best_step

_MIN_STIMULI = 10
_HELD_OUT_SHARE = 1 / 6
_N_RECORDS = 20
_PATIENCE = 6  # records


@dataclass(frozen=True)
class Budget:
    """The size of a generator and of its training. The feature loss uses ``n_stages``."""

    side: int
    width: int
    n_stages: int
    n_steps: int
    batch_size: int


class Learner(ABC):
    """Something optimised step by step. All that changes is in `state` and `optimisers`."""

    state: nn.Module
    optimisers: list[torch.optim.Optimizer]

    @abstractmethod
    def step(self) -> dict[str, Tensor]:
        """Update once, and return the losses by name."""


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """Take one step, on this optimiser's parameters alone."""
    optimiser.zero_grad()
    own = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    torch.autograd.backward(loss, inputs=own)
    optimiser.step()


@contextmanager
def seeded(*numbers: int) -> Iterator[None]:
    """Seed the CPU's generator for a while. Methods draw on the CPU, whatever the device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(
            int(np.random.SeedSequence(numbers).generate_state(1)[0])
        )
        yield


def hold_out(n_stimuli: int, most: int, seed: int) -> tuple[Indices, Indices]:
    """Split the training stimuli into those to learn from and those that pick the stop."""
    if n_stimuli < _MIN_STIMULI:
        raise InputError(
            f"There are only {n_stimuli} training stimuli with a picture, and this method needs "
            f"{_MIN_STIMULI}. Use ridge."
        )
    order = np.random.default_rng(seed).permutation(n_stimuli)
    n_held_out = min(round(n_stimuli * _HELD_OUT_SHARE), most)
    return order[n_held_out:], order[:n_held_out]


def train(
    learner: Learner,
    n_steps: int,
    seed: int,
    journal: Journal,
    held_out: tuple[Floats, Callable[[], Floats]] | None = None,
) -> int:
    """Run or resume a stage. A resumed stage ends exactly as an unbroken one would.

    Parameters
    ----------
    held_out : tuple, optional
        Training pictures that the learner does not see, and a function that reconstructs them.

    Returns
    -------
    int
        The step at which those were reconstructed best; without them, ``n_steps``.
    """
    curve = _restore(learner, journal.load())
    interval = max(n_steps // _N_RECORDS, 1)
    step = int(curve[-1]["step"]) if curve else 0
    recent = defaultdict(list)
    while step < n_steps:
        # Not before half way, since a generator can idle at its linear start for a while.
        if held_out and step >= max(best_step(curve) + _PATIENCE * interval, n_steps / 2):
            break
        journal.report(step / n_steps)
        step += 1
        with seeded(seed, step):
            losses = learner.step()
        for name, loss in losses.items():
            if not loss.isfinite():
                raise ComputationError(
                    f"The {name} loss is {loss.item()} at step {step} ({journal.stage}), so "
                    "training stopped. Look for extreme values in the data, or change the seed."
                )
            recent[name].append(loss.item())
        if step % interval == 0 or step == n_steps:
            curve.append({"step": step, **{k: float(np.mean(v)) for k, v in recent.items()}})
            recent.clear()
            if held_out:
                truths, levels = held_out[0], held_out[1]()
                curve[-1][HELD_OUT] = _mean_correlation(truths, levels)
                journal.preview(truths, levels)
            journal.record(curve)
            journal.save(_checkpoint(learner, curve))
    return best_step(curve) if held_out else n_steps


def _mean_correlation(truths: Floats, levels: Floats) -> float:
    one, other = (unit_rows(np.clip(x, 0, 1).reshape(len(x), -1)) for x in (truths, levels))
    return float(np.nan_to_num((one * other).sum() / len(one)))


def _checkpoint(learner: Learner, curve: list[dict[str, float]]) -> dict[str, NDArray[Any]]:
    tensors = {f"state/{name}": value for name, value in learner.state.state_dict().items()}
    for number, optimiser in enumerate(learner.optimisers):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": value for name, value in moments.items()}
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    return {**arrays, "curve": np.array(json.dumps(curve))}


def _restore(learner: Learner, arrays: Mapping[str, NDArray[Any]]) -> list[dict[str, float]]:
    def under(prefix: str) -> dict[str, Tensor]:
        found = {name: array for name, array in arrays.items() if name.startswith(prefix)}
        return {name.removeprefix(prefix): torch.from_numpy(a) for name, a in found.items()}

    if not arrays:
        return []
    learner.state.load_state_dict(under("state/"))
    for number, optimiser in enumerate(learner.optimisers):
        indices = {int(name.partition("/")[0]) for name in under(f"{number}/")}
        moments = {index: under(f"{number}/{index}/") for index in indices}
        optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return list(json.loads(arrays["curve"].item()))
