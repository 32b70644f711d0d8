"""Results as small tables of text, as both the page and the command show them."""

from collections import defaultdict

import pandas as pd

from voxelsight.studies.analysis import Measure, Outcome
from voxelsight.studies.intervals import Estimate

_SMALLEST_P = 0.001
_METRICS = {"rmse": "RMSE", "ssim": "SSIM", "pixcorr": "Pixel correlation", "pearson": "Pearson"}
_AGREEMENT = {"Krippendorff's alpha": "alpha", "ICC(2,1)": "ICC(2,1)", "ICC(2,k)": "ICC(2,k)"}


def amount(measure: Measure, value: float, *, signed: bool = False) -> str:
    """A mean or, if ``signed``, a difference: for shares, in percentage points."""
    if measure.is_share:
        return f"{100 * value:+.1f}" if signed else f"{value:.1%}"
    return f"{value:+.2f}" if signed else f"{value:.2f}"


def interval(measure: Measure, estimate: Estimate, *, signed: bool = False) -> str:
    if estimate.low is None or estimate.high is None:
        return "none yet"
    low, high = (amount(measure, end, signed=signed) for end in (estimate.low, estimate.high))
    return f"{low} to {high}"


def means_table(outcome: Outcome) -> pd.DataFrame:
    return pd.DataFrame(
        {"Version": name}
        | _mean_cells(outcome.measure, result.estimate)
        | {"Cannot tell": f"{result.cannot_tell:.1%}"}
        for name, result in outcome.versions.items()
    )


def differences_table(outcome: Outcome) -> pd.DataFrame:
    measure = outcome.measure
    unit = "Percentage points" if measure.is_share else "Points"
    return pd.DataFrame(
        {
            "Difference": f"{difference.version} minus {difference.baseline}",
            unit: amount(measure, difference.estimate.mean, signed=True),
            "95% interval": interval(measure, difference.estimate, signed=True),
            "Test": _t_test(difference.estimate),
            "p (Holm)": _p_value(difference.p_holm),
            "Stimuli": difference.estimate.n_stimuli,
        }
        for difference in outcome.differences
    )


def decoding_table(outcome: Outcome) -> pd.DataFrame:
    return pd.DataFrame(
        {"Version": name, "Category decoded": label} | _mean_cells(outcome.measure, estimate)
        for name, result in outcome.versions.items()
        for label, estimate in result.by_decoding.items()
    )


def agreement_table(outcome: Outcome) -> pd.DataFrame:
    return pd.DataFrame(
        {"Version": name}
        | {label: _coefficient(result.agreement[key]) for label, key in _AGREEMENT.items()}
        for name, result in outcome.versions.items()
    )


def correlations_table(outcome: Outcome) -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for found in outcome.correlations:
        cell = f"{found.rho:+.2f} ({found.low:+.2f} to {found.high:+.2f})"
        rows[found.metric][f"rho, {found.version}"] = cell
    table = pd.DataFrame({"Metric": _metric_label(name)} | cells for name, cells in rows.items())
    return table.fillna("undefined")


def all_tables(outcome: Outcome) -> list[pd.DataFrame]:
    makers = (means_table, differences_table, decoding_table, agreement_table, correlations_table)
    return [table for make in makers if not (table := make(outcome)).empty]


def _mean_cells(measure: Measure, estimate: Estimate | None) -> dict[str, str]:
    if estimate is None:
        return {"Mean": "none yet", "95% interval": "none yet", "Raters": "0", "Stimuli": "0"}
    return {
        "Mean": amount(measure, estimate.mean),
        "95% interval": interval(measure, estimate),
        "Raters": str(estimate.n_raters),
        "Stimuli": str(estimate.n_stimuli),
    }


def _t_test(estimate: Estimate) -> str:
    if not estimate.standard_error:
        return "none yet"
    return f"t({estimate.df:.1f}) = {estimate.mean / estimate.standard_error:.2f}"


def _p_value(p: float | None) -> str:
    if p is None:
        return "none yet"
    return f"< {_SMALLEST_P}" if p < _SMALLEST_P else f"{p:.3f}"


def _coefficient(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def _metric_label(metric: str) -> str:
    measure, _, way = metric.partition("_")
    label = _METRICS.get(measure, measure)
    return f"{label}, {way.replace('way', '-way')}" if way else label
