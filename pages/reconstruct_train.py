"""Starting a reconstruction method, and watching it learn."""

from typing import Any

import streamlit as st

from voxelsight.core.pipeline import Analysis, Settings
from voxelsight.core.pipeline.reconstructions import Training
from voxelsight.core.reconstruction import RECONSTRUCTORS, TrainingSettings
from voxelsight.core.reconstruction.journal import PREVIEW
from voxelsight.core.report.figures import loss_figures
from voxelsight.pages import jobs, look

_EFFORTS = {"quick": "Quick: minutes on a CPU", "full": "Full: needs a GPU"}
_ACROSS = 7
_REFRESH_SECONDS = 2


def render(current: Analysis) -> None:
    analysis = Analysis(current.project, current.subject, _choose(current))
    training, pictures = analysis.training, analysis.reconstructions
    assert training is not None
    arguments: dict[str, Any] = {
        "project": current.project.id,
        "subject": current.subject,
        "settings": analysis.settings.model_dump(mode="json"),
    }
    is_running = jobs.is_running("reconstruct", **arguments)
    if pictures is None:
        verb = "Resume" if training.journal().curves() and not is_running else "Train"
        if st.button(verb, type="primary", disabled=is_running):
            jobs.start("reconstruct", f"Training {training.label}", **arguments)
    else:
        stimuli = current.project.dataset.stimuli
        names = [name for name in pictures.files if name in stimuli][:_ACROSS]
        rows: look.PictureRows = {
            "Test stimulus": [stimuli[name] for name in names],
            pictures.name: [(pictures.files[name],) for name in names],
        }
        look.picture_rows(rows, _ACROSS)
        look.show_notes([pictures.origin])
        if analysis.settings == current.settings:
            look.link_to("enhance", "These are the reconstructions in use. Enhance them")
        elif st.button("Use these on the other pages", type="primary"):
            current.project.use(analysis.settings)
            st.rerun()
    st.fragment(_learning, run_every=_REFRESH_SECONDS if is_running else None)(training)


def _choose(current: Analysis) -> Settings:
    names, workspace = RECONSTRUCTORS.names(), current.project.workspace
    first, second = st.columns([3, 2], gap="large")
    name = first.radio(
        "Method",
        names,
        captions=[look.plain(RECONSTRUCTORS.get(name).summary) for name in names],
        format_func=look.plain,
        key="training_method",
        bind="query-params",
    )
    options, chosen = RECONSTRUCTORS.get(name).options, dict[str, Any]()
    with second:
        if "effort" in options:
            chosen["effort"] = look.choice(second, "Effort", _EFFORTS, "quick")
        if "seed" in options:
            chosen["seed"] = st.number_input("Seed", 0, 2**31 - 1, 0)
        if "unlabelled" in options:
            hint = "Without one it learns from warped training pictures."
            folder = look.path_input("Folder of unlabelled pictures (optional)", hint=hint)
            chosen["unlabelled"] = workspace.portable(folder) if folder else None
        if "test_recordings" in options:
            chosen["test_recordings"] = st.checkbox(
                "Also train on the unlabelled test recordings",
                help="As the original does. No test picture is used, and every result says so.",
            )
    return current.settings.with_reconstruction(name, TrainingSettings(**chosen))


def _learning(training: Training) -> None:
    journal = training.journal()
    curves = journal.curves()
    if not curves or journal.folder is None:
        return
    st.subheader("Learning", anchor=False)
    for column, figure in zip(st.columns(2), loss_figures(curves), strict=True):
        with column:
            look.show_figure(figure, 300)
    if (journal.folder / PREVIEW).exists():
        st.image((journal.folder / PREVIEW).read_bytes(), width="stretch", output_format="PNG")
        st.caption(
            "Training stimuli that were held out to choose the stop, above their latest "
            "reconstructions. No test picture takes part."
        )
