"""The command for MEG and EEG epochs."""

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
    from voxelsight.core.meg import Decoding

_EVALUATIONS: dict[str, list[str | None]] = {
    "auto": [None],
    "across": ["across"],
    "within": ["within"],
    "both": ["across", "within"],
}


def meg(
    path: Annotated[
        Path, typer.Argument(help="A .mat, .npz or -epo.fif file, or a folder with one a subject.")
    ],
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            help="xdawn (default), winner, logistic, stacking, spectrum or vae. Repeatable.",
        ),
    ] = None,
    evaluation: Annotated[
        str, typer.Option(help="across or within subjects, both, or auto to follow the data.")
    ] = "auto",
    adapt: Annotated[
        bool,
        typer.Option(help="Use test trials without their labels, to re-centre or to train a VAE."),
    ] = True,
    relabel: Annotated[
        bool, typer.Option("--relabel", help="Add the winner's unsupervised relabelling.")
    ] = False,
    classes: Annotated[
        tuple[str, str] | None, typer.Option(help="The two labels to tell apart.")
    ] = None,
    window: Annotated[
        tuple[float, float] | None, typer.Option(help="Start and stop in seconds. Default: -0.1 1.")
    ] = None,
    highpass: Annotated[float | None, typer.Option(help="In Hz. Default: none.")] = None,
    lowpass: Annotated[float | None, typer.Option(help="In Hz. Default: 20.")] = None,
    notch: Annotated[
        float | None, typer.Option(help="Remove the peak at this frequency from spectra, as in 50.")
    ] = None,
    reject: Annotated[
        float | None, typer.Option(help="Drop EEG trials that go beyond this many microvolts.")
    ] = None,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="A control: shuffle the labels first.")
    ] = False,
    vae_cured: Annotated[
        bool, typer.Option("--vae-cured", help="Start from all the cures for collapse together.")
    ] = False,
    vae_network: Annotated[str | None, typer.Option(help="conv (default) or dense.")] = None,
    vae_domain: Annotated[str | None, typer.Option(help="frequency (default) or time.")] = None,
    vae_kernel: Annotated[int | None, typer.Option(help="Kernel side. Default: 4.")] = None,
    vae_depth: Annotated[int | None, typer.Option(help="Layers each way. Default: 3.")] = None,
    vae_latent: Annotated[int | None, typer.Option(help="Latent size. Default: 102.")] = None,
    vae_loss: Annotated[str | None, typer.Option(help="mean (default) or sum of the BCE.")] = None,
    vae_beta: Annotated[float | None, typer.Option(help="The KL weight. Default: 1.")] = None,
    vae_warm_up: Annotated[
        float | None, typer.Option(help="Share of training over which it rises. Default: 0.")
    ] = None,
    vae_steps: Annotated[int | None, typer.Option(help="Training steps. Default: 400.")] = None,
    over_time: Annotated[
        bool, typer.Option("--over-time", help="Also decode at each time.")
    ] = False,
    submission: Annotated[
        Path | None, typer.Option(help="Predict the unlabelled subjects, into this CSV file.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write each subject's scores as CSV.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds every random choice.")] = 0,
    scheduler: SchedulerOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Tell two classes apart from MEG or EEG epochs, within or across subjects."""
    import pandas as pd

    from voxelsight.core.errors import check_option
    from voxelsight.core.files import write_whole
    from voxelsight.core.meg import CURED_VAE, MegDataset, VaeSettings
    from voxelsight.core.meg.settings import settings_for
    from voxelsight.core.progress import steps
    from voxelsight.core.tables import to_csv
    from voxelsight.core.workspace import Workspace

    network = {
        "network": vae_network,
        "domain": vae_domain,
        "kernel": vae_kernel,
        "depth": vae_depth,
        "latent": vae_latent,
        "loss": vae_loss,
        "beta": vae_beta,
        "warm_up": vae_warm_up,
        "steps": vae_steps,
    }
    given = {key: value for key, value in network.items() if value is not None}
    chosen = settings_for(
        methods or ["xdawn"],
        _EVALUATIONS[check_option("evaluation", evaluation, _EVALUATIONS)],
        adapt=adapt,
        relabel=relabel,
        classes=classes,
        window=window,
        highpass=highpass,
        lowpass=lowpass,
        notch=notch,
        reject=reject,
        shuffle=shuffle,
        vae=(CURED_VAE if vae_cured else VaeSettings()).but(**given),
        seed=seed,
    )
    dataset = MegDataset(path, Workspace(workspace))
    dataset.check(chosen)
    more: dict[str, Any] = {}
    last_lines = []
    with progress_line() as progress:
        if submission:
            predicted = dataset.submission(chosen[0], progress)
            write_whole(submission, predicted.to_csv())
            more["submission"] = {"path": str(submission), **predicted.info}
            last_lines += [f"Wrote {predicted.info['n_trials']:,} predictions to {submission}."]
        found = [dataset.decode(one, part, scheduler) for one, part in steps(chosen, progress)]
        if over_time:
            course = dataset.over_time(found[0].settings, progress)
            more["over_time"] = {
                **course.info,
                **course.table().drop(columns="simulated", errors="ignore").to_dict("list"),
            }
            peak = f"{course.info['peak_auc']:.3f} at {course.info['peak_time']:.3f} s"
            last_lines += [f"Over time, the AUC peaks at {peak}; --json gives the whole curve."]
    if out:
        write_whole(out, to_csv(pd.concat([one.subjects_table() for one in found])))
    facts = {**found[0].info, **more, "others": [one.info for one in found[1:]]}
    notes = [note for one in (facts, *facts["others"], *more.values()) for note in one["notes"]]
    lines = [line for one in found for line in (*_lines(one), "")]
    report(as_json, facts, [*lines, *last_lines, *(f"Note: {n}" for n in dict.fromkeys(notes))])


def _lines(decoding: "Decoding") -> list[str]:
    from voxelsight.core.meg.results import estimate

    info = decoding.info
    rows = [
        [
            one.get("name", "mean"),
            *(estimate(one, name) for name in ("accuracy", "auc")),
            f"{one['n_correct']:,} of {one['n_trials']:,}",
        ]
        for one in (*info["subjects"], info)
    ]
    lines = [
        info["title"],
        *table(["subject", "accuracy", "AUC", "correct"], rows),
        f"Always guessing the larger class gives an accuracy of {info['chance']:.3f}.",
        *decoding.explanation(),
    ]
    if "accuracy_before_relabelling" in info:
        lines.append(f"Before relabelling, accuracy was {info['accuracy_before_relabelling']:.3f}.")
    if info.get("vae", {}).get("collapsed"):
        lines.append("--vae-cured applies all of those.")
    return lines
