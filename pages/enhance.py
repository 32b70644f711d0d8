"""One test image on its way through the pipeline."""

import streamlit as st

from voxelsight.core.categories.mapping import Match
from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.enhancement.enhancer import LOW_CONFIDENCE
from voxelsight.core.errors import listing
from voxelsight.core.picture_sets import sentences
from voxelsight.core.pipeline import Analysis
from voxelsight.pages import context, enhance_settings, jobs, look

_N_RANKED = 5


def render() -> None:
    look.heading("Decode and enhance", "Follow one test image from stimulus to enhanced picture.")
    current = context.require_analysis()
    if current is None:
        return
    if current.subject is None and not current.project.record.imports:
        look.empty_state(
            "This data set has neither recordings nor reconstructions.",
            "reconstruct",
            "Import reconstructions",
        )
        return
    enhance_settings.render(current)
    is_ready = enhance_settings.check_generator(current)
    name = context.image()
    _actions(current, name, is_ready)
    _row(current, name, is_ready)


def offer_redo(current: Analysis) -> None:
    """Say which enhanced pictures an edit has put out of date, and offer to redo them."""
    stale = current.out_of_date
    if not stale:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        names = look.plain(listing([context.stimulus_label(current, name) for name in stale], 8))
        st.warning(
            f"Out of date since the mapping or an input changed: {names}", icon=":material/update:"
        )
        if st.button(f"Redo {len(stale)}", type="primary"):
            jobs.start_enhancing(current, "Redoing pictures", stimuli=stale)


def _actions(current: Analysis, name: str, is_ready: bool) -> None:
    names = current.stimuli
    position = names.index(name)
    enhanced = current.enhancements if is_ready else {}
    n_wanted = len(current.tasks) or len(names)
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, icon, step in (("Previous", "chevron_left", -1), ("Next", "chevron_right", 1)):
            other = names[(position + step) % len(names)]
            st.button(
                label, icon=f":material/{icon}:", on_click=context.choose, args=["image", other]
            )
        st.caption(f"Image {position + 1} of {len(names)} · {len(enhanced)} enhanced")
        if not is_ready and not current.tasks and st.button("Decode and reconstruct only"):
            jobs.start(
                "prepare",
                "Decoding and reconstructing",
                project=current.project.id,
                subject=current.subject,
            )
        if st.button("Run this image", disabled=not is_ready or name in enhanced):
            jobs.start_enhancing(current, f"Enhancing {name}", stimuli=[name])
        if st.button(
            f"Run all {n_wanted}",
            type="primary",
            disabled=not is_ready or len(enhanced) == n_wanted,
        ):
            jobs.start_enhancing(current, "Enhancing all images")
    if is_ready:
        offer_redo(current)


def _row(current: Analysis, name: str, is_ready: bool) -> None:
    stimulus = current.project.dataset.stimuli.get(name)
    reconstruction = current.reconstructions and current.reconstructions.files.get(name)
    made = current.enhancements.get(name) if is_ready else None
    task = current.tasks.get(name)
    titles = ("Stimulus", "Categories", "Mapping", "Generated", "Reconstruction", "Enhanced")
    columns = st.columns([1, 0.95, 0.75, 1, 1, 1], gap="xsmall")
    for column, title in zip(columns, titles, strict=True):
        column.markdown(f"**{title}**")
    pictures = {
        0: stimulus,
        3: made and made.generated,
        4: reconstruction,
        5: made and made.picture,
    }
    for position, picture in pictures.items():
        with columns[position]:
            if picture:
                look.show_picture(picture)
            else:
                st.container(border=True, height=130).caption(
                    "Not made yet" if position else "No picture"
                )
    if name in current.truths:
        columns[0].caption(look.plain(wordnet().name(current.truths[name])))
    with columns[1]:
        confidence = _categories(current, name)
    with columns[2]:
        if made:
            _path(current, made.match)
        elif task and is_ready:
            _path(current, current.enhancer.mapping[task.categories[0][0]])
        else:
            st.caption("Follows the category")
    if confidence is not None and confidence < LOW_CONFIDENCE:
        st.warning(
            f"Low decoding confidence ({confidence:.0%}): the enhanced picture may look convincing "
            "and still show the wrong object.",
            icon=":material/warning:",
        )
    if made and current.reconstructions:
        origin = [current.reconstructions.origin, current.category_origin, current.enhancer.label]
        look.show_notes([sentences(origin)])


def _categories(current: Analysis, name: str) -> float | None:
    """List the ranked categories, and return the confidence in the first."""
    nouns, decoding = wordnet(), current.decoding
    if not current.uses_decoding:
        st.markdown(
            look.plain(nouns.name(current.truths[name])) if name in current.truths else "None given"
        )
        st.badge("True category: a control", color="orange")
        return None
    if decoding is None or name not in decoding.stimuli:
        st.caption("Not decoded yet")
        return None
    ranked = decoding.ranked(name, _N_RANKED)
    lines = []
    for candidate in ranked:
        label = look.plain(nouns.name(candidate.wnid))
        share = (
            f"r {candidate.similarity:.2f}"
            if candidate.confidence is None
            else f"{candidate.confidence:.0%}"
        )
        is_true = candidate.wnid == current.truths[name]
        lines.append(
            f"1. {f':primary[**{label}** :material/check:]' if is_true else label} :gray[{share}]"
        )
    st.markdown("\n".join(lines))
    if decoding.info["among_30"]:
        st.badge("Among 30, with the true one", color="orange")
    return ranked[0].confidence


def _path(current: Analysis, match: Match) -> None:
    nouns = wordnet()
    steps = [look.plain(nouns.name(wnid)) for wnid in match.via]
    steps[-1] = f"**{steps[-1]}**"
    shown = steps if len(steps) <= 4 else [*steps[:2], "…", steps[-1]]
    st.markdown("  \n:gray[:material/subdirectory_arrow_right:] ".join(shown))
    st.caption(match.path)
    if match.category in current.enhancer.mapping.edits:
        st.badge("Edited", color="blue")
    elif match.is_weak:
        st.badge("Weak match", color="orange")
    if st.button("Edit", type="tertiary", icon=":material/edit:"):
        context.choose("category", match.category)
        current.reveal([context.image()])  # the stimulus is on this page
        st.switch_page(st.session_state["pages"]["mapping"])
