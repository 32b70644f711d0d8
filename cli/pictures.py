"""Commands that make pictures and score them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxelsight.cli.common import (
    JsonOption,
    SchedulerOption,
    WorkspaceOption,
    progress_line,
    report,
    say,
    table,
)

if TYPE_CHECKING:
    from voxelsight.core.enhancement import EnhancementSettings
    from voxelsight.core.workspace import Workspace

OutFolder = Annotated[Path, typer.Option(help="Folder for the <stimulus>.png files.")]
OneSubject = Annotated[str | None, typer.Option(help="Default: the first.")]


def generator_settings(
    workspace: "Workspace", exemplars: Path | None, weights: Path | None = None
) -> "EnhancementSettings":
    from voxelsight.core.enhancement import EnhancementSettings

    if exemplars and weights:
        raise typer.BadParameter("--exemplars and --weights name different generators. Give one.")
    return EnhancementSettings(
        generator="exemplar" if exemplars else "biggan",
        exemplars=workspace.portable(exemplars) if exemplars else None,
        weights=workspace.portable(weights) if weights else None,
    )


def reconstruct(
    path: Annotated[Path, typer.Argument(help="A data set with stimulus pictures.")],
    out: OutFolder,
    subject: OneSubject = None,
    method: Annotated[
        str, typer.Option(help="ridge, inversion, end-to-end or self-supervised.")
    ] = "ridge",
    effort: Annotated[str, typer.Option(help="quick for a CPU, or full for a GPU.")] = "quick",
    unlabelled: Annotated[
        Path | None, typer.Option(help="self-supervised: a folder of further pictures.")
    ] = None,
    test_recordings: Annotated[
        bool, typer.Option(help="self-supervised: also train on unlabelled test recordings.")
    ] = False,
    seed: int = 0,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Reconstruct each test stimulus from its voxels. An interrupted run resumes."""
    from voxelsight.core.errors import InputError, check_option
    from voxelsight.core.picture_sets import check_destination
    from voxelsight.core.pipeline import Analysis, add_project
    from voxelsight.core.reconstruction import RECONSTRUCTORS, TrainingSettings
    from voxelsight.core.workspace import Workspace

    place = Workspace(workspace)
    method = check_option("reconstruction method", method, RECONSTRUCTORS.names())
    asked = TrainingSettings.model_validate(
        {
            "effort": effort.casefold(),
            "seed": seed,
            "unlabelled": place.portable(unlabelled) if unlabelled else None,
            "test_recordings": test_recordings,
        }
    )
    if unused := asked.model_dump(
        exclude_defaults=True, exclude={*RECONSTRUCTORS.get(method).options}
    ):
        raise InputError(f"{method} has no --{min(unused).replace('_', '-')}. Leave that out.")
    project = add_project(place, path)
    dataset = project.dataset
    chosen = dataset.subject(dataset.choose_subjects([subject] if subject else None)[0])
    check_destination(out, chosen.test_stimuli, dataset.pictures_of(list(dataset.stimuli)))
    settings = project.record.settings.with_reconstruction(method, asked)
    with progress_line() as progress:
        pictures = Analysis(project, chosen.name, settings).reconstruct(progress)
    pictures.export(out)
    facts = {
        "subject": chosen.name,
        "n_pictures": len(pictures.files),
        "out": str(out),
        "origin": pictures.origin,
        "simulated": pictures.simulated,
    }
    report(
        as_json,
        facts,
        [f"Wrote {len(pictures.files)} pictures to {out}. {pictures.origin}"],
    )


def enhance(
    reconstructions: Annotated[Path, typer.Argument(help="Folder of <stimulus>.png files.")],
    categories: Annotated[
        Path, typer.Option(help="CSV of stimulus and category, as from decode --out.")
    ],
    out: OutFolder,
    exemplars: Annotated[
        Path | None, typer.Option(help="Draw from these photographs, not BigGAN.")
    ] = None,
    method: Annotated[str, typer.Option(help="layout, or paper for style transfer.")] = "layout",
    fidelity: Annotated[
        float, typer.Option(help="layout: 0 is recognisable, 1 is faithful.")
    ] = 0.5,
    weights: Annotated[
        Path | None, typer.Option(help="BigGAN's file or folder. Default: download.")
    ] = None,
    truncation: Annotated[float, typer.Option(help="BigGAN's variety, above 0 and up to 1.")] = 0.4,
    style_network: Annotated[str, typer.Option(help="paper: the timm network.")] = "vgg16.tv_in1k",
    stimuli: Annotated[
        Path | None,
        typer.Option(
            help="Leave out exemplars that copy these. Default: stimuli/ beside the input."
        ),
    ] = None,
    size: Annotated[
        int | None, typer.Option(help="Pixels. Default: the input's, within 112 to 256.")
    ] = None,
    seed: int = 0,
    scheduler: SchedulerOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Blend each reconstruction with a generated picture of its category."""
    from voxelsight.core.downloads import download
    from voxelsight.core.enhancement import biggan
    from voxelsight.core.pipeline.folders import FolderEnhancement
    from voxelsight.core.workspace import Workspace

    place = Workspace(workspace)
    settings = generator_settings(place, exemplars, weights).but(
        blend=method,
        fidelity=fidelity,
        truncation=truncation,
        style_network=style_network,
        side=size,
        seed=seed,
    )
    work = FolderEnhancement(place, reconstructions, categories, settings, out, stimuli)
    with progress_line() as progress:
        if not exemplars and not weights and not (place.models / biggan.WEIGHTS.name).exists():
            say(
                f"Downloading BigGAN ({biggan.WEIGHTS.size}) from {biggan.WEIGHTS.source}."
                " To do without, give --weights FILE or --exemplars FOLDER."
            )
            download(biggan.WEIGHTS, place.models, progress)
        facts = work.run(progress, scheduler)
    lines = [f"Wrote {len(facts['pictures'])} pictures to {out}.", facts["origin"]]
    report(as_json, facts, [*lines, *(f"Note: {note}" for note in facts["notes"])])


def evaluate(
    stimuli: Annotated[Path, typer.Argument(help="Folder of the true stimuli.")],
    images: Annotated[Path, typer.Argument(help="Folder of pictures named after them.")],
    size: Annotated[
        int | None, typer.Option(help="Pixels. Default: the smallest picture's.")
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            help="Repeatable: AlexNet(2), AlexNet(5), Inception, CLIP, EffNet, SwAV, ResNet-50.",
        ),
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score pictures against their stimuli: RMSE, SSIM, correlation and n-way identification."""
    from voxelsight.core.pipeline.folders import evaluate_folder
    from voxelsight.core.report.tables import metric_name
    from voxelsight.core.workspace import Workspace

    with progress_line() as progress:
        facts = evaluate_folder(
            Workspace(workspace), stimuli, images, size, metrics or [], progress, say
        )
    rows = [
        [metric_name(name), facts["means"][name], *interval]
        for name, interval in facts["intervals"].items()
    ]
    lines = [
        f"{facts['n_stimuli']} pictures: {facts['origin']}",
        *table(["metric", "mean", "95% from", "to"], rows),
        facts["convention"],
        *(f"Note: {note}" for note in facts["notes"]),
    ]
    report(as_json, facts, lines)


def write_report(
    path: Annotated[Path, typer.Argument(help="A data set that has results in the workspace.")],
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    subject: OneSubject = None,
    wanted: Annotated[
        list[str] | None, typer.Option("--set", help="Repeatable. Default: every result set.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the Results page's report for a subject."""
    from voxelsight.core.errors import InputError, check_option
    from voxelsight.core.files import write_whole
    from voxelsight.core.pipeline import add_project
    from voxelsight.core.pipeline.result_sets import analyses_run, result_sets
    from voxelsight.core.report.document import html_report
    from voxelsight.core.report.tables import Scoreboard
    from voxelsight.core.workspace import Workspace
    from voxelsight.studies.figures import report_figures

    project = add_project(Workspace(workspace), path)
    names = project.dataset.subject_names and project.dataset.choose_subjects(
        [subject] if subject else None
    )
    sets = result_sets(analyses_run(project, names[0] if names else None))
    if not sets:
        raise InputError(f"{path} has no results yet. Run it on the Decode and enhance page first.")
    by_name = {one.name: one for one in sets}
    chosen = dict.fromkeys(check_option("result set", name, by_name) for name in wanted or by_name)
    sets = [by_name[name] for name in chosen]
    board = Scoreboard(sets)
    write_whole(out, html_report(board, report_figures(board.workspace, board.origins)).encode())
    facts = {"out": str(out), "sets": [one.name for one in sets], "simulated": board.simulated}
    report(as_json, facts, [f"Wrote {out}, with: {'; '.join(one.name for one in sets)}"])
