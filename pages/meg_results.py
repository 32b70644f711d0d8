"""Stored MEG and EEG results: scores, their comparison, and what a VAE learned."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st

from voxelsight.core.meg import Decoding, MegDataset, Submission, Timecourse, score_figures
from voxelsight.core.meg.results import estimate, gaps
from voxelsight.core.tables import to_csv
from voxelsight.pages import context, jobs, look, meg_form

_MEASURES = {"accuracy": "Accuracy", "auc": "AUC"}
_ROW_HEIGHT = 30
_INK = ("#10151c", "#ffffff")


def render(dataset: MegDataset, decodings: list[Decoding], courses: list[Timecourse]) -> None:
    if not decodings:
        if jobs.is_running("meg_analyse") or jobs.is_running("meg_demo"):
            look.empty_state("The first results will show here when the job above has finished.")
            return
        look.empty_state("Nothing has been decoded from these files as they are now.")
        if st.button("Decode with the defaults", type="primary"):
            meg_form.start_default(dataset)
        return
    left, right = st.columns([3, 1], vertical_alignment="bottom")
    with left:
        chosen = _select("Result", "result", decodings)
    measure = right.segmented_control(
        "Charts show",
        list(_MEASURES),
        default="accuracy",
        required=True,
        format_func=_MEASURES.__getitem__,
    )
    _summary(chosen)
    st.subheader("Methods and subjects", anchor=False)
    height = 130 + _ROW_HEIGHT * len(decodings)
    if len(decodings) > 1:
        figure = score_figures.ranking(decodings, measure)
        look.show_chart(figure, f"{_MEASURES[measure]}, mean of subjects", "Method", height)
    figure = score_figures.methods_by_subjects(decodings, measure)
    figure.update_traces(textfont_color=_INK[st.context.theme.type == "dark"])
    look.show_chart(figure, "Subject", "Method", height)
    gap, over_time = st.columns(2, gap="large")
    with gap, look.errors_shown():
        _gap(dataset, decodings, chosen, measure)
    with over_time:
        _over_time(dataset, courses, chosen)
    _downloads(dataset, decodings, chosen)


def _select(label: str, parameter: str, decodings: Sequence[Decoding]) -> Decoding:
    """A result that has just finished is selected."""
    by_title = {score_figures.row_title(decoding): decoding for decoding in decodings}
    key = f"known_{parameter}_{st.session_state['select_epochs']}"
    if fresh := [title for title in by_title if title not in st.session_state.get(key, by_title)]:
        context.choose(parameter, fresh[0])
    st.session_state[key] = list(by_title)
    return by_title[context.linked_select(label, parameter, list(by_title))]


def _summary(decoding: Decoding) -> None:
    info = decoding.info
    cards = [
        (
            label,
            f"{info[name]:.3f}",
            "95% {1:.2f} to {2:.2f} · chance {chance:.2f}".format(
                *estimate(info, name), chance=chance
            ),
        )
        for (name, label), chance in zip(_MEASURES.items(), (info["chance"], 0.5), strict=True)
    ]
    correct = f"{info['n_correct']:,} of {info['n_trials']:,}"
    cards.append(("Trials correct", correct, f"balanced accuracy {info['balanced_accuracy']:.3f}"))
    if "accuracy_before_relabelling" in info:
        cards.append(
            ("Before relabelling", f"{info['accuracy_before_relabelling']:.3f}", "accuracy")
        )
    _cards(cards)
    look.show_notes([*decoding.explanation(), *info["notes"]])


def _cards(cards: Sequence[tuple[str, str, str]]) -> None:
    for column, (label, value, caption) in zip(st.columns(len(cards)), cards, strict=True):
        with column.container(border=True, gap=None):
            st.metric(label, value)
            st.caption(caption)


def _gap(dataset: MegDataset, decodings: list[Decoding], chosen: Decoding, measure: str) -> None:
    st.subheader("Within against across subjects", anchor=False)
    pairs = [pair for pair in gaps(decodings) if any(one is chosen for one in pair)]
    if not pairs:
        other = "within" if chosen.settings.evaluation == "across" else "across"
        look.empty_state(f"The gap needs the same method evaluated {other} subjects too.")
        if st.button(f"Evaluate {other} subjects"):
            settings = chosen.settings.but(evaluation=other, relabel=False)
            dataset.check([settings])
            meg_form.start(dataset, [("decode", settings)])
        return
    within, across = pairs[0]
    look.show_chart(score_figures.gap(within, across, measure), "Subject", _MEASURES[measure], 300)
    own, others = within.info[measure], across.info[measure]
    st.caption(
        f"{look.plain(across.info['title'])} scores {own:.3f} when trained on the subject's own "
        f"trials and {others:.3f} when trained on other subjects: a gap of {own - others:.3f}."
    )


def _over_time(dataset: MegDataset, courses: list[Timecourse], chosen: Decoding) -> None:
    st.subheader("Over time", anchor=False)
    wanted = chosen.settings.for_time()
    course = next((one for one in courses if one.settings == wanted), None)
    if course is None:
        look.empty_state("A decoder for each time shows when the classes differ.")
        if st.button("Decode at each time"):
            meg_form.start(dataset, [("over_time", wanted)])
        return
    look.show_chart(score_figures.timecourse(course), "Time after the stimulus (s)", "AUC", 300)
    st.caption(
        f"A linear discriminant at each time, {course.info['evaluation']}, peaks at "
        f"{course.info['peak_time']:.2f} s. {course.info['notes'][-1]}"
    )
    look.offer_download("AUC over time (CSV)", lambda: to_csv(course.table()), "over-time.csv")


def _downloads(dataset: MegDataset, decodings: list[Decoding], chosen: Decoding) -> None:
    def scores() -> bytes:
        return to_csv(pd.concat([decoding.subjects_table() for decoding in decodings]))

    st.subheader("Downloads", anchor=False)
    with st.container(horizontal=True):
        look.offer_download("All scores by subject (CSV)", scores, "scores.csv")
        look.offer_download(
            "This result's trials (CSV)", lambda: to_csv(chosen.trials_table()), "trials.csv"
        )
        for submission in dataset.results(Submission):
            label = f"Submission: {look.plain(submission.info['title'])} (CSV)"
            look.offer_download(label, submission.to_csv, "submission.csv")


def render_vae(decodings: list[Decoding]) -> None:
    trained = [decoding for decoding in decodings if "vae" in decoding.info]
    if not trained:
        look.empty_state(
            "No VAE has been trained on these files. Choose **vae** under New analysis."
        )
        return
    chosen = _select("VAE result", "vae", trained)
    facts, n_dimensions = chosen.info["vae"], chosen.settings.vae.latent
    _cards(
        [
            ("KL divergence", f"{facts['kl']:.3g}", "nats a trial, after training"),
            (
                "Active dimensions",
                f"{facts['n_active']} of {n_dimensions}",
                "mean varies by over 0.01",
            ),
            ("NuSVC accuracy", f"{chosen.accuracy.mean:.3f}", chosen.info["evaluation"]),
        ]
    )
    show = st.warning if facts["collapsed"] else st.success
    show(look.plain(facts["verdict"]))
    if not chosen.settings.adapt:
        look.show_notes(["Each fold trained a VAE of its own; this is the first fold's."])
    chart = partial(look.show_chart, height=280)
    left, right = st.columns(2, gap="large")
    with left:
        chart(score_figures.training_curve(chosen, "bce"), "Training step", "BCE (nats a value)")
        chart(score_figures.latent_distributions(chosen), "Latent dimension", "Posterior mean")
        st.caption("The dimensions in which the classes differ most, so some difference is chance.")
    with right:
        chart(score_figures.training_curve(chosen, "kl"), "Training step", "KL (nats a trial)")
        chart(score_figures.latent_use(chosen), "Latent dimensions, most used first", "KL (nats)")
        st.caption("A dimension at 0 passes nothing about the trial to the decoder.")
