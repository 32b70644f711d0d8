"""Commands from recordings to generator classes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from voxelsight.cli.common import (
    JsonOption,
    SchedulerOption,
    WorkspaceOption,
    progress_line,
    report,
    table,
)

if TYPE_CHECKING:
    from voxelsight.core.decoding import Decoding

DataArgument = Annotated[
    Path, typer.Argument(help="A data set's folder, or a subject's .h5 or .mat.")
]
Subjects = Annotated[list[str] | None, typer.Option("--subject", help="Repeatable. Default: all.")]
Preset = Annotated[str, typer.Option(help="default, or paper for the paper's recipe.")]
Network = Annotated[
    str | None, typer.Option(help="A timm network. Default: the feature file, or ResNet-18.")
]
Imagined = Annotated[bool, typer.Option("--imagined", help="Test the imagined trials.")]
Seed = Annotated[int, typer.Option(help="Seeds every random choice.")]


def inspect(
    path: DataArgument, workspace: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Say what a data set holds, and what it lacks."""
    from voxelsight.core.data import open_dataset
    from voxelsight.core.data.summary import describe

    facts = describe(open_dataset(path))
    lines = [f"{facts['name']}: {facts['layout']}; {facts['n_pictures']:,} stimuli have pictures"]
    for subject in facts["subjects"]:
        splits = ", ".join(f"{split}: {n:,}" for split, n in sorted(subject["splits"].items()))
        rois = ", ".join(f"{roi} {n:,}" for roi, n in subject["rois"].items())
        lines += [
            f"\n{subject['name']}",
            f"  {subject['n_trials']:,} trials ({splits})",
            f"  {subject['n_voxels']:,} voxels ({rois or 'no ROIs'})",
        ]
    if facts["feature_layers"]:
        lines.append(f"\nFeature layers: {', '.join(facts['feature_layers'])}")
    report(as_json, facts, [*lines, *(f"Note: {note}" for note in facts["notes"])])


def decode(
    path: DataArgument,
    subjects: Subjects = None,
    rois: Annotated[
        list[str] | None, typer.Option("--roi", help="Repeatable; ROIs are pooled.")
    ] = None,
    method: Annotated[str | None, typer.Option(help="ridge (default), lr or slr.")] = None,
    preset: Preset = "default",
    n_voxels: Annotated[
        int | None, typer.Option("--voxels", help="Voxels selected for each unit.")
    ] = None,
    network: Network = None,
    layers: Annotated[list[str] | None, typer.Option("--layer", help="Repeatable.")] = None,
    candidates: Annotated[
        str | None, typer.Option(help="all, or paper for 30 with the true one.")
    ] = None,
    n_averaged: Annotated[
        int | None, typer.Option("--average", help="Test trials to average. Default: all.")
    ] = None,
    imagined: Imagined = False,
    ways: Annotated[
        list[int] | None, typer.Option("--n-way", help="A further n to report.")
    ] = None,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="Write the decoded categories as CSV.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Decode the category of each test stimulus, and score it."""
    from voxelsight.core.data import open_dataset
    from voxelsight.core.decoding import DecodingSettings, combine_subjects
    from voxelsight.core.files import write_whole
    from voxelsight.core.pipeline.decodings import Decodings, categories_table
    from voxelsight.core.progress import steps
    from voxelsight.core.tables import to_csv
    from voxelsight.core.workspace import Workspace

    dataset = open_dataset(path)
    settings = DecodingSettings().but(
        preset=preset,
        method=method,
        rois=rois or (),
        n_voxels=n_voxels,
        network=network,
        layers=layers or (),
        candidates=candidates,
        imagined=imagined,
        n_averaged=n_averaged,
        seed=seed,
    )
    names = dataset.choose_subjects(subjects)
    if out and len(names) > 1:
        raise typer.BadParameter(f"--out takes one subject; add --subject {names[0]}.")
    decodings = Decodings(dataset, Workspace(workspace).store)
    with progress_line() as progress:
        found = {name: decodings.run(name, settings, part) for name, part in steps(names, progress)}
    if out:
        write_whole(out, to_csv(categories_table(found[names[0]], names[0], dataset.simulated)))
    scores = {name: decoding.scores(ways or ()) for name, decoding in found.items()}
    shared = [n for n in scores[names[0]]["n_way"] if all(n in s["n_way"] for s in scores.values())]
    pooled = combine_subjects(list(found.values()))
    facts = {
        "n_way": {n: sum(s["n_way"][n] for s in scores.values()) / len(names) for n in shared},
        "subjects": [{"name": name, **scores[name], **_details(found[name])} for name in names],
        "subjects_pooled": pooled and pooled.scores(ways or ()),
        "settings": settings.resolved().model_dump(mode="json"),
        "simulated": dataset.simulated,
    }
    rows = [
        [name, *(one.n_way(int(n)) for n in shared), one.open_set().mean]
        for name, one in [*found.items(), *([("pooled", pooled)] if pooled else [])]
    ]
    notes = [
        text
        for one in found.values()
        for text in (f"Recipe: {one.info['description']}", *one.info["notes"])
    ]
    header = ["subject", *(f"{n}-way" for n in shared), "first of all"]
    legend = "n-way: the true category against n - 1 random others; chance 1/n; [95% interval]."
    report(as_json, facts, [*table(header, rows), legend, *dict.fromkeys(notes)])


def _details(decoding: "Decoding") -> dict[str, Any]:
    images = [
        {
            "stimulus": stimulus,
            "true_category": truth,
            "true_rank": decoding.true_rank(stimulus),
            "candidates": [candidate._asdict() for candidate in decoding.ranked(stimulus, 5)],
        }
        for stimulus, truth in zip(decoding.stimuli, decoding.info["truths"], strict=True)
    ]
    return {
        "recipe": decoding.info["description"],
        "notes": decoding.info["notes"],
        "two_way_by_trials_averaged": {
            f"{n:g}": mean for n, mean, *_ in decoding.arrays["curve"].tolist()
        },
        "images": images,
    }


def sweep(
    path: DataArgument,
    subjects: Subjects = None,
    rois: Annotated[
        list[str] | None, typer.Option("--roi", help="Repeatable. Default: each ROI.")
    ] = None,
    layers: Annotated[
        list[str] | None, typer.Option("--layer", help="Repeatable. Default: each layer.")
    ] = None,
    methods: Annotated[
        list[str] | None, typer.Option("--method", help="Repeatable. Default: the preset's.")
    ] = None,
    preset: Preset = "default",
    network: Network = None,
    imagined: Imagined = False,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="Write the table as CSV.")] = None,
    scheduler: SchedulerOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Decode every subject x ROI x layer x method. A stopped sweep goes on where it was."""
    from voxelsight.core.data import open_dataset
    from voxelsight.core.decoding import DecodingSettings
    from voxelsight.core.features import feature_source
    from voxelsight.core.files import write_whole
    from voxelsight.core.pipeline import Sweep
    from voxelsight.core.pipeline.decodings import Decodings
    from voxelsight.core.tables import to_csv
    from voxelsight.core.workspace import Workspace

    dataset, store = open_dataset(path), Workspace(workspace).store
    base = DecodingSettings().but(preset=preset, network=network, imagined=imagined, seed=seed)
    names = dataset.choose_subjects(subjects)
    every_roi = dict.fromkeys(roi for name in names for roi in dataset.subject(name).rois)
    with progress_line() as progress:
        cells = Sweep(
            subjects=tuple(names),
            rois=tuple(rois or every_roi or [""]),
            layers=tuple(layers or feature_source(dataset, network, store).layers(progress)),
            methods=tuple(methods or [str(base.resolved().method)]),
            base=base,
        )
        found = Decodings(dataset, store).run_sweep(cells, progress, scheduler)
    if out:
        write_whole(out, to_csv(found))
    shown = found[["subject", "roi", "layer", "method", "2way", "2way_low", "2way_high"]]
    records = found.astype(object).where(found.notna(), None).to_dict("records")
    facts = {"cells": records, "simulated": dataset.simulated}
    caveats = [f"Note: {caveat}." for caveat in found["caveats"].unique() if caveat]
    report(as_json, facts, [*table(list(shown.columns), shown.to_numpy().tolist()), *caveats])


def map_categories(
    categories: Annotated[
        list[str], typer.Argument(metavar="WNID...", help="WordNet ids or nouns.")
    ],
    exemplars: Annotated[
        Path | None, typer.Option(help="Map to this folder's classes, not BigGAN's.")
    ] = None,
    features: Annotated[
        Path | None, typer.Option(help="ImageFeatures.h5, to judge by looks too.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the generator class for each category. The workspace's edits apply."""
    from voxelsight.cli.pictures import generator_settings
    from voxelsight.core.categories.looks import looks_from
    from voxelsight.core.categories.wordnet import wordnet
    from voxelsight.core.enhancement import Enhancer
    from voxelsight.core.workspace import Workspace

    nouns, place = wordnet(), Workspace(workspace)
    mapping = Enhancer(
        place, generator_settings(place, exemplars), looks=looks_from(features)
    ).mapping
    matches = {category: mapping[nouns.resolve(category)] for category in categories}
    facts = {
        category: {
            "wnid": match.wnid,
            "index": match.index,
            "path": match.path,
            "name": nouns.name(match.wnid),
            "category": match.category,
            "via": [nouns.name(step) for step in match.via],
            "score": match.score,
            "weak": match.is_weak,
            "edited": match.category in mapping.edits,
            "suggestions": [
                {
                    "wnid": s.wnid,
                    "index": s.index,
                    "path": s.path,
                    "name": nouns.name(s.wnid),
                    "score": s.score,
                }
                for s in mapping.suggest(match.category, 5)
            ],
        }
        for category, match in matches.items()
    }
    rows = [
        [
            f"{match.category} {nouns.name(match.category)}",
            f"{match.wnid} {nouns.name(match.wnid)}",
            match.index,
            match.path,
            "edited" if match.category in mapping.edits else "weak" if match.is_weak else "",
        ]
        for match in matches.values()
    ]
    report(as_json, facts, table(["category", "class", "index", "path", ""], rows))
