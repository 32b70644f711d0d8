"""Choosing the reconstruction, the generator and the blend."""

from typing import Any

import streamlit as st

from voxelsight.core.enhancement import BLENDS, GENERATORS, biggan
from voxelsight.core.errors import EXPECTED_ERRORS, MissingWeightsError, explain, listing
from voxelsight.core.pipeline import Analysis
from voxelsight.pages import context, jobs, look

_NAMES = {
    "biggan": "BigGAN",
    "exemplar": "Exemplar photographs",
    "layout": "Layout and colour",
    "paper": "The paper's style transfer",
    "none": "None (generator alone)",
}


def render(current: Analysis) -> None:
    with st.expander("Settings", icon=":material/tune:"), look.errors_shown():
        _form(current)


def _form(current: Analysis) -> None:
    project, old, own = current.project, current.settings, current.settings.enhancement
    run = context.analyses(current)
    sources = {
        old.from_source(a.settings): a.reconstructions.name for a in run if a.reconstructions
    }
    sources.setdefault(old, current.training.label if current.training else "Another subject's")
    categories = {"true": "True categories (a control)"}
    if current.subject:
        sources.setdefault(old.with_reconstruction("ridge"), "ridge")
        categories = {"decoded": "Decoded from the voxels"} | categories
    with st.form(f"enhancement_{project.id}_{hash(old)}", border=False):
        inputs, generator, blend = st.columns(3, gap="medium")
        chosen = look.choice(inputs, "Reconstruction", sources, old)
        category_source = look.choice(inputs, "Categories", categories, old.categories)
        changes: dict[str, Any] = {
            "seed": inputs.number_input("Seed", 0, value=own.seed),
            "side": inputs.number_input(
                "Size in pixels", 64, 512, own.side, placeholder="As the reconstruction"
            ),
            "generator": look.choice(
                generator, "Generator", _named(GENERATORS.names()), own.generator
            ),
            "blend": look.choice(blend, "Blend", _named(BLENDS.names()), own.blend),
            "fidelity": blend.slider(
                "Recognisable (0) or faithful (1)", 0.0, 1.0, own.fidelity, 0.05
            ),
            "style_network": blend.text_input(
                "Network for style transfer",
                own.style_network,
                help="A timm name. vgg16.tv_in1k is a download of 553 MB from huggingface.co.",
            ).strip(),
        }
        with generator:
            changes["exemplars"] = _place(current, "Exemplar folder", own.exemplars)
            changes["weights"] = _place(current, "BigGAN file or folder", own.weights)
            changes["truncation"] = st.slider("BigGAN truncation", 0.02, 1.0, own.truncation, 0.02)
        if st.form_submit_button("Apply"):
            project.use(chosen.but(categories=category_source, enhancement=own.but(**changes)))
            st.rerun()


def _named(names: list[str]) -> dict[str, str]:
    return {name: _NAMES.get(name, name) for name in names}


def _place(current: Analysis, label: str, portable: str | None) -> str | None:
    workspace = current.project.workspace
    path = look.path_input(label, str(workspace.locate(portable)) if portable else "")
    return workspace.portable(path) if path else None


def check_generator(current: Analysis) -> bool:
    """Whether the generator can draw. If not, say why and what to do."""
    try:
        current.enhancer.check_ready()
    except MissingWeightsError:
        _offer_generators(current)
        return False
    except EXPECTED_ERRORS as error:
        st.error(f"{look.plain(explain(error))} The generator is chosen under Settings.")
        return False
    if left_out := getattr(current.enhancer.generator, "left_out", ()):
        look.show_notes(
            [f"Left out as copies of test stimuli: {listing([f.name for f in left_out])}."]
        )
    elif (
        current.settings.enhancement.generator == "exemplar" and not current.project.dataset.stimuli
    ):
        look.show_notes(
            ["With no stimulus pictures, exemplars cannot be checked for copies of them."]
        )
    return True


def _offer_generators(current: Analysis) -> None:
    own = current.settings.enhancement

    def use(**changes: Any) -> None:
        chosen = current.settings.but(enhancement=own.but(**changes))
        Analysis(current.project, current.subject, chosen).enhancer.check_ready()
        current.project.use(chosen)
        st.rerun()

    st.info(
        "BigGAN's weights are not on this machine. Choose one of these.", icon=":material/info:"
    )
    fetch, file, photographs = st.columns(3, border=True)
    with fetch:
        st.markdown(f"**Download them**, {biggan.WEIGHTS.size}, from")
        st.caption(look.plain(biggan.WEIGHTS.source))
        if st.button("Download BigGAN", disabled=jobs.is_running("fetch_biggan")):
            current.project.use(current.settings.but(enhancement=own.but(weights=None)))
            jobs.start("fetch_biggan", "Downloading BigGAN")
    with file, look.errors_shown(), st.form("weights", border=False):
        weights = _place(current, "**Use a copy you have:** its file or folder", None)
        if st.form_submit_button("Use these weights") and weights:
            use(weights=weights)
    with photographs, look.errors_shown(), st.form("exemplars", border=False):
        folder = _place(current, "**Use photographs instead:** a folder by category", own.exemplars)
        if st.form_submit_button("Use the exemplar generator") and folder:
            use(generator="exemplar", exemplars=folder)
