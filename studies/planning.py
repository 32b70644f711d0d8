"""How long a study takes, and how many raters it needs. Both rest on stated assumptions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from voxelsight.studies.design import MAX_RATERS, Design, Task
from voxelsight.studies.schedule import count_blocks, count_rotations, count_trials

POWER = 0.8
LEAST_RATERS = 6
SECONDS_PER_TRIAL: dict[Task, float] = {"naming": 6, "identification": 3, "similarity": 7}
_SECONDS_TO_CONSENT = 60
_SECONDS_PER_PAUSE = 20


@dataclass(frozen=True)
class Assumptions:
    """A difference between two versions worth finding, and what hides it.

    Attributes
    ----------
    stimulus_sd, rater_sd : float
        How much that difference varies between stimuli, and between raters.
    answer_sd : float
        The noise of a single answer.
    """

    difference: float
    stimulus_sd: float
    rater_sd: float
    answer_sd: float


ASSUMPTIONS: dict[Task, Assumptions] = {
    "naming": Assumptions(0.15, 0.25, 0.08, 0.35),
    "identification": Assumptions(0.10, 0.15, 0.05, 0.42),
    "similarity": Assumptions(1.0, 1.5, 1.0, 1.5),
}
"""Round planning figures, not measurements: shares for accuracy, points for similarity."""


def estimate_minutes(design: Design, n_stimuli: int, n_versions: int) -> int:
    seconds: float = _SECONDS_TO_CONSENT
    for task in design.tasks:
        n_trials = count_trials(design, task, n_stimuli, n_versions)
        n_pauses = 1 + (n_trials // design.break_every if design.break_every else 0)
        seconds += n_trials * SECONDS_PER_TRIAL[task] + n_pauses * _SECONDS_PER_PAUSE
    return math.ceil(seconds / 60)


def raters_needed(
    design: Design, task: Task, n_stimuli: int, n_versions: int, assumed: Assumptions
) -> int | None:
    """The fewest raters, in whole groups, that give a two-sided 5% test 80% power.

    ``None`` where the stimuli are too few for any number of raters to do so.
    """
    from scipy.special import nctdtr, stdtrit

    n_blocks = count_blocks(design, n_stimuli)
    n_groups = n_blocks * count_rotations(design, n_versions)
    least = max(math.ceil(LEAST_RATERS / n_groups), 2) * n_groups
    n_raters = np.arange(least, MAX_RATERS + 1, n_groups)
    shown = 2 if task == "similarity" else 1
    share_seen = min(shown / n_versions, 1) if design.counterbalanced else 1
    answers_per_version = n_raters * share_seen * n_stimuli / n_blocks
    noise = 2 * assumed.answer_sd**2 / answers_per_version
    of_stimuli, of_raters = assumed.stimulus_sd**2 / n_stimuli, assumed.rater_sd**2 / n_raters
    variance = of_stimuli + of_raters + noise
    df = variance**2 / (
        (of_stimuli + noise) ** 2 / (n_stimuli - 1) + (of_raters + noise) ** 2 / (n_raters - 1)
    )
    shift = np.minimum(assumed.difference / np.sqrt(variance), 8)  # nctdtr fails far out
    enough = n_raters[1 - nctdtr(df, shift, stdtrit(df, 0.975)) >= POWER]
    return int(enough[0]) if enough.size else None


def describe_plan(
    design: Design,
    n_stimuli: int,
    n_versions: int,
    assumptions: Mapping[Task, Assumptions] = ASSUMPTIONS,
) -> list[str]:
    """The duration and, where versions are compared, the raters needed, in sentences."""
    n_trials = sum(count_trials(design, task, n_stimuli, n_versions) for task in design.tasks)
    minutes = estimate_minutes(design, n_stimuli, n_versions)
    lines = [f"Each rater gets {n_trials} trials, which take about {minutes} minutes."]
    for task in design.tasks if n_versions > 1 else ():
        assumed = assumptions[task]
        needed = raters_needed(design, task, n_stimuli, n_versions, assumed)
        lines.append(_describe_need(task, assumed, needed))
    return lines


def _describe_need(task: Task, assumed: Assumptions, needed: int | None) -> str:
    size = (
        f"{assumed.difference:g} on the scale"
        if task == "similarity"
        else f"{100 * assumed.difference:g} percentage points"
    )
    if needed is None:
        return f"{task.capitalize()}: the stimuli are too few to show a difference of {size}."
    power = f"{POWER:.0%} power for a difference of {size}"
    return f"{task.capitalize()}: about {needed} raters give {power}."
