"""The command for classification, permutation tests and searchlights."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from voxelsight.cli.common import (
    JsonOption,
    SchedulerOption,
    WorkspaceOption,
    progress_line,
    report,
    say,
    table,
)
from voxelsight.cli.decoding import Seed, Subjects

if TYPE_CHECKING:
    from voxelsight.core.mvpa.bench import Entry

_PATH = "NIfTI with labels (a file or folder), BIDS, an .h5 file of runs, or the plain layout."
_MODELS = "Repeatable: smooth-lda (default), ridge, lda, logistic, sgd, sgd-l1 or mlp."
_PERMUTATIONS = "Default: 1,000, or 100 in a searchlight; none where each means refitting."


def classify(
    path: Annotated[Path, typer.Argument(help=_PATH)],
    models: Annotated[list[str] | None, Option("--model", help=_MODELS)] = None,
    block_means: Annotated[bool, Option("--block-means", help="Average each block.")] = False,
    permutations: Annotated[int | None, Option(help=_PERMUTATIONS)] = None,
    subjects: Subjects = None,
    conditions: Annotated[
        list[str] | None, Option("--condition", help="Repeatable. Default: all but rest.")
    ] = None,
    space: Annotated[str | None, Option(help="roi, brain, atlas or surface.")] = None,
    mask: Annotated[
        str | None, Option("--mask", "--roi", help="A file or name; on the surface, left or right.")
    ] = None,
    atlas: Annotated[
        str | None, Option(help="A file, or difumo-64 to difumo-1024, downloaded from osf.io.")
    ] = None,
    labels: Annotated[str | None, Option(help="The label table of a NIfTI series.")] = None,
    select: Annotated[str | None, Option(help="BIDS entities, as in task-faces_space-T1w.")] = None,
    shift: Annotated[
        float | None, Option(help="Haemodynamic delay in s. Default: 5 for events, else 0.")
    ] = None,
    tr: Annotated[float | None, Option(help="In s. Default: from the files.")] = None,
    detrend: Annotated[int, Option(help="Order of the trend removed from each run.")] = 0,
    scale: Annotated[
        bool | None, Option("--scale/--no-scale", help="Z-score each run. Default: series only.")
    ] = None,
    independent: Annotated[
        bool, Option("--independent", help="Shuffle single samples, not whole blocks.")
    ] = False,
    min_variance: Annotated[float, Option(help="Variance threshold, in each fold.")] = 0,
    standardise: Annotated[bool, Option(help="Z-score features, in each fold.")] = True,
    n_features: Annotated[
        int | None, Option("--features", help="Keep this many by ANOVA, in each fold.")
    ] = None,
    alpha: Annotated[float | None, Option(help="Ridge's penalty. Default: 1.")] = None,
    searchlight: Annotated[
        bool, Option("--searchlight", help="Map accuracy, by default with ridge.")
    ] = False,
    radius: Annotated[float | None, Option(help="In mm. Default: 6, or 3 on the surface.")] = None,
    download: Annotated[
        bool, Option("--download", help="First fetch Haxby subjects (300 MB each) into PATH.")
    ] = False,
    out: Annotated[Path | None, Option(help="Write maps and tables to this folder.")] = None,
    seed: Seed = 0,
    scheduler: SchedulerOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Classify conditions, leaving out one run at a time, and test against shuffled labels."""
    from voxelsight.core.mvpa import Bench, Plan, Preparation, Selection
    from voxelsight.core.mvpa.public import download_haxby
    from voxelsight.core.workspace import Workspace

    preparation = Preparation.model_validate(
        {"space": space and space.casefold(), "mask": mask, "atlas": atlas, "labels": labels}
        | {"select": select, "tr": tr, "shift": shift, "detrend": detrend, "scale": scale}
        | {"block_means": block_means, "conditions": conditions or (), "independent": independent}
    )
    selection = Selection(min_variance=min_variance, standardise=standardise, n_features=n_features)
    plans = [
        Plan(
            preparation=preparation,
            selection=selection,
            model=model or None,
            alpha=alpha,
            searchlight=searchlight,
            radius=radius,
            n_permutations=permutations,
            seed=seed,
        )
        for model in dict.fromkeys(models or [""])
    ]
    with progress_line() as progress:
        for note in download_haxby(path, subjects or ["subj1"], progress) if download else ():
            say(note)
        bench = Bench(Workspace(workspace), path)
        entries = bench.run(plans, subjects or (), progress, scheduler)
    analyses = [_facts(entry) | {"simulated": bench.experiment.simulated} for entry in entries]
    if out:
        _export(out, entries, analyses)
    report(as_json, analyses[0] | {"other_models": analyses[1:]}, _lines(analyses, searchlight))


def _facts(entry: "Entry") -> dict[str, Any]:
    from voxelsight.core.mvpa.outcome import group_p_value

    outcomes = list(entry.outcomes.values())
    alone = outcomes[0].info["p_value"] if len(outcomes) == 1 else group_p_value(outcomes)
    return {
        "accuracy": sum(one.info["accuracy"] for one in outcomes) / len(outcomes),
        "p_value": alone,
        "model": entry.plan.model,
        "n_permutations": entry.plan.n_permutations,
        "subjects": [{"name": name, **one.info} for name, one in entry.outcomes.items()],
        "settings": entry.plan.model_dump(mode="json"),
    }


def _export(folder: Path, entries: list["Entry"], analyses: list[dict[str, Any]]) -> None:
    from voxelsight.core.files import write_whole

    for entry, facts in zip(entries, analyses, strict=True):
        prefix = "simulated-" * facts["simulated"]
        name = f"{entry.plan.model}{'-searchlight' * entry.plan.searchlight}"
        write_whole(folder / f"{prefix}{name}.json", json.dumps(facts, indent=2).encode())
        for subject, outcome in entry.outcomes.items():
            for file, content in outcome.files().items():
                write_whole(folder / f"{prefix}{subject}_{entry.plan.model}_{file}", content)


def _lines(analyses: list[dict[str, Any]], is_searchlight: bool) -> list[str]:
    header = ["subject", "peak", "chance", "corrected p", "at", "threshold", "above it"]
    if not is_searchlight:
        header = ["subject", "accuracy", "chance", "p", "95% over runs", "samples", "features"]
    lines, notes = [], []
    for facts in analyses:
        subjects = facts["subjects"]
        rows = [
            [one["name"], one["accuracy"], one["chance"], _p(one), *_details(one)]
            for one in subjects
        ]
        if len(subjects) > 1 and not is_searchlight:
            rows.append(["mean", facts["accuracy"], "", _p(facts), "", "", ""])
        count = f"{facts['n_permutations']:,} permutations"
        lines += [f"{subjects[0]['title']} · {count}", *table(header, rows), ""]
        notes += [
            note if all(note in other["notes"] for other in subjects) else f"{one['name']}: {note}"
            for one in subjects
            for note in one["notes"]
        ]
        if not facts["n_permutations"]:
            notes.append("For a significance test, add --permutations 1000.")
    return [*lines[:-1], *(f"Note: {note}" for note in dict.fromkeys(notes))]


def _p(facts: Mapping[str, Any]) -> str:
    return "-" if facts["p_value"] is None else f"{facts['p_value']:.3g}"


def _details(one: Mapping[str, Any]) -> list[object]:
    if "peak" in one:
        limits = (one["threshold"], one["n_significant"])
        return [one["peak"], *("-" if value is None else value for value in limits)]
    interval = "{:.3f} to {:.3f}".format(*one["interval"]) if one["interval"] else "-"
    return [interval, one["n_samples"], one["n_features"]]
