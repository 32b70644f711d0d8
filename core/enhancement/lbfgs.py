"""L-BFGS for a batch of independent problems (Nocedal & Wright 2006, algorithm 7.4).

torch's own treats a batch as one problem, so a picture would depend on its neighbours.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from voxelsight.core.errors import ComputationError

_MIN_CURVATURE = 1e-10


def minimise(losses_of: Callable[[Tensor], Tensor], start: Tensor, n_steps: int) -> Tensor:
    """Take whole quasi-Newton steps, and return the best point that each problem visits.

    ``start`` has shape (n_problems, n_parameters), and ``losses_of`` gives one loss a row.
    """
    point = best = start
    lowest = start.new_full((len(start), 1), torch.inf)
    history: list[tuple[Tensor, Tensor, Tensor]] = []
    step = previous = scale = torch.zeros_like(lowest)
    for number in range(n_steps):
        point = point.detach().requires_grad_()
        losses = losses_of(point)[:, None]
        if not losses.isfinite().all():
            raise ComputationError(
                f"The loss is not finite at step {number + 1}. Try another network."
            )
        best = torch.where(losses < lowest, point.detach(), best)
        lowest = torch.minimum(lowest, losses.detach())
        if number + 1 == n_steps:
            break
        (gradient,) = torch.autograd.grad(losses.sum(), point)
        if number == 0:
            scale = 1 / gradient.abs().sum(dim=1, keepdim=True).clamp(min=1)
        else:
            change = gradient - previous
            curvature = _dot(change, step)
            is_usable = curvature > _MIN_CURVATURE
            history.append((step, change, torch.where(is_usable, 1 / curvature, 0)))
            scale = torch.where(is_usable, curvature / _dot(change, change), scale)
        step, previous = _direction(gradient, history, scale), gradient
        point = point + step
    return best


def _direction(
    gradient: Tensor, history: list[tuple[Tensor, Tensor, Tensor]], scale: Tensor
) -> Tensor:
    direction, shares = -gradient, []
    for step, change, inverse_curvature in reversed(history):
        shares.append(inverse_curvature * _dot(step, direction))
        direction.addcmul_(shares[-1], change, value=-1)
    direction *= scale
    for (step, change, inverse_curvature), share in zip(history, reversed(shares), strict=True):
        direction.addcmul_(share - inverse_curvature * _dot(change, direction), step)
    return direction


def _dot(one: Tensor, other: Tensor) -> Tensor:
    return torch.bmm(one[:, None], other[:, :, None])[:, 0]
