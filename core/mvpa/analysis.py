"""Carrying out a plan on samples, with everything that is reported about it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelsight.core.arrays import Indices
from voxelsight.core.errors import InputError
from voxelsight.core.evaluation.intervals import Estimate
from voxelsight.core.evaluation.shares import accuracy, over_runs
from voxelsight.core.mvpa.classification import TIE, cross_validate, permutation_test
from voxelsight.core.mvpa.geometry import to_arrays
from voxelsight.core.mvpa.models import Model, model_name
from voxelsight.core.mvpa.samples import Samples
from voxelsight.core.mvpa.searchlights import ALPHA, searchlight
from voxelsight.core.mvpa.settings import CLOSED_FORM, DEFAULT_MODEL, MODEL_TITLES, Plan
from voxelsight.core.progress import Progress, span

Findings = tuple[dict[str, Any], dict[str, NDArray[Any]]]

_RUNS_FOR_AN_INTERVAL = 5


def resolved(plan: Plan) -> Plan:
    """The plan with its model and its number of permutations spelt out."""
    model = model_name(plan.model or ("ridge" if plan.searchlight else DEFAULT_MODEL))
    if plan.alpha is not None and model != "ridge":
        raise InputError(f"Alpha is the penalty of ridge, not of {model}. Leave it out.")
    if plan.radius is not None and not plan.searchlight:
        raise InputError("A radius applies to a searchlight. Ask for one, or leave the radius out.")
    quick = {"ridge": 100} if plan.searchlight else dict.fromkeys(CLOSED_FORM, 1000)
    usual = 0 if plan.selection.n_features else quick.get(model, 0)
    n_permutations = usual if plan.n_permutations is None else plan.n_permutations
    return plan.model_copy(update={"model": model, "n_permutations": n_permutations})


def title(plan: Plan, features: str) -> str:
    """A name that tells a resolved plan from most others."""
    selection, preparation = plan.selection, plan.preparation
    extras = {
        f"alpha {plan.alpha}": plan.alpha,
        f"radius {plan.radius} mm": plan.radius,
        f"best {selection.n_features}": selection.n_features,
        f"variance over {selection.min_variance:g}": selection.min_variance,
        "not standardised": not selection.standardise,
        f"seed {plan.seed}": plan.seed,
        str(preparation.mask): preparation.mask in ("left", "right"),
    }
    return " · ".join(
        [
            MODEL_TITLES.get(str(plan.model), str(plan.model)),
            features,
            "block means" if preparation.block_means else "single samples",
            *preparation.differences(),
            *(phrase for phrase, applies in extras.items() if applies),
        ]
    )


def analyse(samples: Samples, plan: Plan, progress: Progress, scheduler: str | None) -> Findings:
    """Run a resolved plan, and return JSON values and arrays."""
    model: Model = plan.model
    if plan.alpha is not None:
        from sklearn.linear_model import RidgeClassifier

        model = RidgeClassifier(plan.alpha)
    notes = [*samples.notes, *(samples.shuffle_notes() if plan.n_permutations else [])]
    run = _search if plan.searchlight else _classify
    info, arrays = run(replace(samples, notes=tuple(notes)), plan, model, progress, scheduler)
    facts = {
        "model": plan.model,
        "conditions": list(samples.conditions),
        "chance": 1 / len(samples.conditions),
        "n_samples": len(samples.labels),
        "n_features": samples.patterns.shape[1],
        "n_folds": len(samples.tested),
        "n_permutations": plan.n_permutations,
        "seed": plan.seed,
    }
    return info | facts, arrays | to_arrays(samples.geometry)


def estimate(samples: Samples, predictions: Indices) -> Estimate:
    """Accuracy with its interval, in which a block counts as one trial."""
    is_correct = predictions == samples.labels
    runs = [samples.runs == run for run in samples.tested]
    return over_runs([accuracy(is_correct[own], len(set(samples.blocks[own]))) for own in runs])


def _classify(
    samples: Samples, plan: Plan, model: Model, progress: Progress, scheduler: str | None
) -> Findings:
    n_permutations, notes = plan.n_permutations or 0, list(samples.notes)
    share = 0.2 if n_permutations else 1
    found = cross_validate(samples, model, plan.selection, plan.seed, span(progress, 0, share))
    arrays: dict[str, NDArray[Any]] = {"predictions": found.predictions}
    p_value = None
    if n_permutations:
        rest = span(progress, share, 1)
        test = permutation_test(
            samples, model, plan.selection, n_permutations, plan.seed, rest, scheduler
        )
        p_value, arrays["null"] = test.p_value, test.null
    for kind, maps in {"weights": found.weights, "activations": found.activations}.items():
        if maps is not None:
            painted = maps if samples.regions is None else maps @ samples.regions
            arrays[kind] = painted.astype(np.float32)
    if abs(found.accuracy - found.balanced_accuracy) > TIE:
        notes.append(
            "Conditions differ in their number of samples. Chance and p refer to the balanced "
            f"accuracy, which is {found.balanced_accuracy:.3f}."
        )
    if found.n_unconverged:
        notes.append(f"The optimiser stopped before converging in {found.n_unconverged} folds.")
    if (plan.selection.n_features or 0) >= samples.patterns.shape[1]:
        notes.append(f"There are only {samples.patterns.shape[1]:,} features, so all are kept.")
    has_interval = len(samples.tested) >= _RUNS_FOR_AN_INTERVAL
    runs = [samples.run_names[run] for run in samples.tested]
    info = {
        "accuracy": found.accuracy,
        "p_value": p_value,
        "balanced_accuracy": found.balanced_accuracy,
        "interval": list(estimate(samples, found.predictions)[1:]) if has_interval else None,
        "by_run": dict(zip(runs, found.by_run.tolist(), strict=True)),
        "confusion": found.confusions.sum(axis=0).tolist(),
        "notes": notes,
    }
    return info, arrays


def _search(
    samples: Samples, plan: Plan, model: Model, progress: Progress, scheduler: str | None
) -> Findings:
    n_permutations = plan.n_permutations or 0
    found = searchlight(
        samples, plan.radius, model, plan.selection, n_permutations, plan.seed, progress, scheduler
    )
    assert samples.geometry is not None
    peak, p_values = int(found.scores.argmax()), found.p_values
    notes = [*samples.notes, "The peak is the best of many, so it overstates accuracy there."]
    if np.median(found.sizes) < 2:
        notes.append("Most neighbourhoods hold a single feature. Try a larger radius.")
    info = {
        "accuracy": float(found.scores[peak]),
        "p_value": float(p_values[peak]) if n_permutations else None,
        "peak": samples.geometry.describe(peak),
        "threshold": found.threshold,
        "n_significant": None if found.threshold is None else int(np.sum(p_values <= ALPHA)),
        "radius": found.radius,
        "median_size": float(np.median(found.sizes)),
        "notes": notes,
    }
    return info, {"scores": found.scores, "maxima": found.maxima, "sizes": found.sizes}
