"""The mapping editor: which class the generator draws for each decoded category."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from voxelsight.core.categories.edited import EditedMapping
from voxelsight.core.categories.mapping import Match
from voxelsight.core.categories.neighbourhood import neighbourhood
from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.errors import MissingWeightsError
from voxelsight.core.pipeline import Analysis
from voxelsight.core.report.style import finish
from voxelsight.core.tables import to_csv
from voxelsight.pages import context, enhance, jobs, look

_N_CANDIDATES, _N_IN_GRAPH = 6, 9


def render() -> None:
    look.heading(
        "Mapping",
        "A generator cannot draw every category. Choose the class that stands in for each. "
        "Edits hold wherever this generator is used.",
    )
    current = context.require_analysis()
    if current is None:
        return
    mapping = current.enhancer.mapping
    _toolbar(mapping)
    table = mapping.table(current.categories_in_play())
    if table.empty:
        look.empty_state("There are no decoded categories to map yet.", "decoding", "Decode them")
        return
    with st.container():
        enhance.offer_redo(current)
    nouns = wordnet()
    labels = {
        row["category"]: f"{row['category_name']} → {row['class_name']}"
        + " · edited" * row["edited"]
        + " · weak" * (row["weak"] and not row["edited"])
        for row in table.to_dict("records")
    }
    picker, search = st.columns([3, 2], gap="medium")
    with picker:
        category = context.linked_select(
            "Category, weakest match first", "category", list(labels), labels.__getitem__
        )
    query = search.text_input(
        "Search the generator's classes", key=f"search_{category}", icon=":material/search:"
    )
    st.caption(look.plain(f"{nouns.name(category)} ({category}): {nouns.definition(category)}"))
    offered = _offered(mapping, category, query)
    _candidates(current, category, offered[:_N_CANDIDATES])
    graph, aside = st.columns([4, 1], gap="medium")
    with graph:
        _graph(mapping, category, _offered(mapping, category, ""))
    with aside:
        _stimulus(current, category)
    _tables(mapping, table, current.project.dataset.simulated)


def _choose(mapping: EditedMapping, category: str, wnid: str | None) -> None:
    mapping.choose({category: wnid})


def _toolbar(mapping: EditedMapping) -> None:
    with st.container(horizontal=True):
        can_undo = any(not edit.undone for edit in mapping.log.history())
        st.button("Undo", icon=":material/undo:", on_click=mapping.log.undo, disabled=not can_undo)
        st.button(
            "Reset all",
            icon=":material/restart_alt:",
            on_click=mapping.log.reset,
            disabled=not mapping.edits,
        )
        st.button(
            "Use the paper's choices",
            help="swan → black swan, duck → goose, welder's mask → mask",
            on_click=mapping.use_paper_choices,
            disabled=not mapping.paper_choices(),
        )
        with st.popover("Import CSV", icon=":material/upload:"), look.errors_shown():
            upload = st.file_uploader(
                "Columns: category, class (WordNet ids or names)", ["csv", "tsv", "txt"]
            )
            if upload and st.button("Apply this file", type="primary"):
                st.toast(
                    f"{mapping.import_table(upload.getvalue(), upload.name)} categories changed"
                )
                st.rerun()


def _offered(mapping: EditedMapping, category: str, query: str) -> list[Match]:
    """The best suggestions or search hits, with the class in use among the suggestions."""
    if query.strip():
        hits = set(mapping.mapper.search(query))
        ranked = mapping.suggest(category, len(mapping.mapper.classes)) if hits else []
        return [match for match in ranked if match.wnid in hits]
    suggested, chosen = mapping.suggest(category, _N_IN_GRAPH), mapping[category]
    if chosen.wnid in [match.wnid for match in suggested[:_N_CANDIDATES]]:
        return suggested
    return [chosen, *(match for match in suggested if match.wnid != chosen.wnid)]


def _candidates(current: Analysis, category: str, matches: Sequence[Match]) -> None:
    enhancer, nouns = current.enhancer, wordnet()
    mapping = enhancer.mapping
    if not matches:
        look.empty_state("The generator has no class of that name. Try a shorter or commoner word.")
        return
    try:
        previews = {match.wnid: enhancer.find_preview(match.wnid) for match in matches}
    except MissingWeightsError:
        previews = {}
        look.empty_state("Candidate pictures need a generator.", "enhance", "Set one up")
    for column, match in zip(st.columns(_N_CANDIDATES, gap="xsmall"), matches, strict=False):
        with column.container(border=True, gap="xsmall", height="stretch"):
            if preview := previews.get(match.wnid):
                look.show_picture(preview)
            is_chosen = match.wnid == mapping[category].wnid
            st.button(
                look.plain(nouns.name(match.wnid)),
                f"use_{match.wnid}",
                help=look.plain(nouns.definition(match.wnid)),
                type="primary" if is_chosen else "secondary",
                icon=":material/check:" if is_chosen else None,
                width="stretch",
                on_click=None if is_chosen else _choose,
                args=[mapping, category, match.wnid],
            )
            st.caption(f"{match.score:.2f} · {match.path}" + " · :orange[weak]" * match.is_weak)
    undrawn = [wnid for wnid, preview in previews.items() if preview is None]
    if undrawn and st.button("Draw these candidates", icon=":material/image:"):
        jobs.start(
            "preview",
            "Drawing candidates",
            project=current.project.id,
            subject=current.subject,
            classes=undrawn,
        )


def _graph(mapping: EditedMapping, category: str, matches: Sequence[Match]) -> None:
    nouns, chosen = wordnet(), mapping[category].wnid
    nodes = {node.wnid: node for node in neighbourhood(category, matches)}
    figure = go.Figure()
    branches = [
        f"M{parent.depth},{parent.position}V{node.position}H{node.depth}"
        for node in nodes.values()
        if (parent := nodes.get(node.parent or ""))
    ]
    line = {"color": look.MUTED, "width": 1}
    figure.add_shape(type="path", path="".join(branches), line=line, layer="below")
    groups = {
        "In use": ([chosen], {"color": look.ACCENT, "size": 20, "symbol": "star"}),
        "Generator class: click to use": (
            [n for n in nodes if n in mapping.mapper and n != chosen],
            {"color": look.ACCENT, "size": 14},
        ),
        "This category": (
            [category] * (category not in mapping.mapper),
            {"color": look.WARM, "size": 15, "symbol": "diamond"},
        ),
        "Hypernym": (
            [n for n in nodes if n not in mapping.mapper and n != category],
            {"color": look.MUTED, "size": 8},
        ),
    }
    parents = {node.parent for node in nodes.values()}
    for name, (members, marker) in groups.items():
        figure.add_scatter(
            x=[nodes[wnid].depth for wnid in members],
            y=[nodes[wnid].position for wnid in members],
            text=[nouns.name(wnid) for wnid in members],
            hovertext=[nouns.definition(wnid)[:110] for wnid in members],
            customdata=members,
            name=name,
            mode="markers+text",
            marker=marker,
            textposition=["top left" if wnid in parents else "middle right" for wnid in members],
            hoverinfo="text",
        )
    deepest = max(node.depth for node in nodes.values())
    figure.update_xaxes(visible=False, range=[-0.9, deepest + 0.9], fixedrange=True)
    figure.update_yaxes(visible=False, autorange="reversed", fixedrange=True)
    key = f"graph_{category}_{len(mapping.log.history())}_{chosen}"

    def clicked() -> None:
        for point in st.session_state[key].selection.points[:1]:
            if (wnid := point.get("customdata")) in mapping.mapper and wnid != chosen:
                _choose(mapping, category, wnid)

    st.markdown("**WordNet neighbourhood**, from general on the left to specific on the right")
    st.plotly_chart(
        finish(figure, 400, False),
        key=key,
        on_select=clicked,
        selection_mode="points",
        config={"displayModeBar": False},
    )


def _stimulus(current: Analysis, category: str) -> None:
    mapping, stimuli = current.enhancer.mapping, current.project.dataset.stimuli
    if category in mapping.edits:
        st.button("Use the suggestion", on_click=_choose, args=[mapping, category, None])
    names = [
        name
        for name, task in current.tasks.items()
        if name in stimuli
        and any(m.category == category for m, _ in current.enhancer.matches(task))
    ][:2]
    if names and st.toggle("Show the test stimulus", key=f"reveal_{category}"):
        current.reveal(names)
        for name in names:
            look.show_picture(stimuli[name])
    was_seen = category in mapping.log.revealed()
    if names:
        st.caption(
            "Edits of this category are now recorded as not blind."
            if was_seen
            else "Seeing it makes an edit no longer blind, and that is recorded."
        )


def _tables(mapping: EditedMapping, table: pd.DataFrame, simulated: bool) -> None:
    nouns = wordnet()
    everything, history = st.tabs(["All mappings", "History"])
    with everything:
        titles = {
            "category_name": "Category",
            "class_name": "Class",
            "path": "Path",
            "score": "Score",
            "weak": "Weak",
            "edited": "Edited",
            "saw_stimulus": "Saw stimulus",
        }
        st.dataframe(table[list(titles)].rename(columns=titles), hide_index=True, height=280)
        look.offer_download(
            "Mapping (CSV)", lambda: to_csv(table.assign(simulated=simulated)), "mapping.csv"
        )
    with history:
        rows = [
            {
                "When (UTC)": edit.made.replace(microsecond=0),
                "Category": nouns.name(edit.category),
                "Class": nouns.name(edit.target) if edit.target else "(the suggestion)",
                "By": edit.reason,
                "Saw stimulus": edit.saw_stimulus,
                "Undone": edit.undone,
            }
            for edit in reversed(mapping.log.history())
        ]
        if rows:
            st.dataframe(pd.DataFrame(rows), hide_index=True)
        else:
            st.caption("Nothing has been edited. Click a candidate above to make the first edit.")
