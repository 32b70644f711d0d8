"""Everything that has been run for a subject, named so that the sets can be told apart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from voxelsight.core.errors import VoxelsightError
from voxelsight.core.picture_sets import Comparison, PictureSet
from voxelsight.core.pipeline.analysis import Analysis
from voxelsight.core.pipeline.project import Project
from voxelsight.core.pipeline.settings import CONTROLS


@dataclass(frozen=True, eq=False)
class ResultSet:
    """A complete, up-to-date set of pictures.

    Attributes
    ----------
    baseline : str or None
        For enhanced pictures, the name of the reconstructions that they came from.
    """

    pictures: PictureSet
    analysis: Analysis
    baseline: str | None = None

    @property
    def name(self) -> str:
        return self.pictures.name

    @property
    def is_control(self) -> bool:
        return self.baseline is not None and self.analysis.settings.control is not None

    def decoded_correctly(self) -> dict[str, bool]:
        """Empty unless the pictures show their own stimuli's decoded categories."""
        is_decoded = self.baseline and self.analysis.uses_decoding and not self.is_control
        return self.analysis.decoded_correctly() if is_decoded else {}


def analyses_run(project: Project, subject: str | None) -> list[Analysis]:
    """The settings in the order they were run, then the current ones and imports; controls last."""
    record = project.record
    run = [*(run.settings for run in record.runs if run.subject == subject), record.settings]
    used = {settings.reconstruction for settings in run}
    run += [record.settings.with_reconstruction(key) for key in record.imports if key not in used]
    ordered = sorted(dict.fromkeys(run), key=lambda settings: bool(settings.control))
    return [Analysis(project, subject, settings) for settings in ordered]


def result_sets(analyses: Sequence[Analysis]) -> list[ResultSet]:
    """The reconstructions of these analyses, then the enhanced sets that are complete."""
    sources = {_source(a): a for a in analyses if a.reconstructions}
    labels = [a.reconstructions.name for a in sources.values() if a.reconstructions]
    names = _numbered(
        [f"Reconstruction ({label})" if len(labels) > 1 else "Reconstruction" for label in labels]
    )
    baselines = dict(zip(sources, names, strict=True))
    sets = [
        ResultSet(replace(analysis.reconstructions, name=baselines[source]), analysis)
        for source, analysis in sources.items()
        if analysis.reconstructions
    ]
    finished: dict[object, tuple[Analysis, PictureSet]] = {}
    for analysis in analyses:
        if pictures := _finished_pictures(analysis):
            identity = (analysis.settings.control, *pictures.files.values())
            current = analysis.project.record.settings.from_source(analysis.settings)
            if identity not in finished or analysis.settings == current:
                finished[identity] = (analysis, pictures)
    enhanced_names = _tell_apart([analysis for analysis, _ in finished.values()])
    for (analysis, pictures), name in zip(finished.values(), enhanced_names, strict=True):
        baseline = baselines[_source(analysis)]
        sets.append(ResultSet(replace(pictures, name=name), analysis, baseline))
    return sets


def comparison_of(sets: Sequence[ResultSet]) -> Comparison | None:
    """The material for rater studies."""
    if not sets:
        return None
    analysis = sets[0].analysis
    pictures = analysis.project.dataset.stimuli
    return Comparison(
        {name: pictures[name] for name in analysis.stimuli if name in pictures},
        analysis.truths,
        tuple(one.pictures for one in sets),
        {one.name: correct for one in sets if (correct := one.decoded_correctly())},
    )


def _source(analysis: Analysis) -> tuple[Path, ...]:
    return tuple(analysis.reconstructions.files.values()) if analysis.reconstructions else ()


def _finished_pictures(analysis: Analysis) -> PictureSet | None:
    try:
        return analysis.pictures()
    except VoxelsightError:  # its generator is gone; running these settings says why
        return None


def _traits(analysis: Analysis) -> dict[str, Any]:
    """Short descriptions of the settings that matter to these pictures."""
    enhancement, decoding = analysis.settings.enhancement, analysis.settings.decoding.resolved()
    traits = {
        "reconstruction": analysis.reconstructions and analysis.reconstructions.name,
        "blend": enhancement.blend,
        "generator": enhancement.generator,
        "fidelity": f"fidelity {enhancement.fidelity:g}" if enhancement.blend == "layout" else None,
        "exemplars": Path(enhancement.exemplars or "").name * (enhancement.generator == "exemplar"),
        "truncation": f"truncation {enhancement.truncation:g}"
        * (enhancement.generator == "biggan"),
        "style": enhancement.style_network * (enhancement.blend == "paper"),
        "side": f"{enhancement.side} px" if enhancement.side else "usual size",
        "seed": f"seed {enhancement.seed}",
    }
    if analysis.settings.categories == "decoded":
        traits |= {
            "method": decoding.method,
            "preset": f"{decoding.preset} decoding",
            "network": decoding.network or "usual features",
            "rois": "+".join(decoding.rois) or "all voxels",
            "layers": "+".join(decoding.layers) or "usual layers",
            "averaged": f"{decoding.n_averaged or 'all'} trials",
        }
    return traits


def _tell_apart(analyses: Sequence[Analysis]) -> list[str]:
    traits = [_traits(analysis) for analysis in analyses]
    names = []
    for analysis, own in zip(analyses, traits, strict=True):
        settings = analysis.settings
        parts = [
            value
            for trait, value in own.items()
            if value and any(peer.get(trait) not in (None, "", value) for peer in traits)
        ]
        if settings.control is None and settings.categories == "true":
            parts.append("true category")
        elif settings.control is None and settings.decoding.resolved().candidates == "paper":
            parts.append("30 candidates")
        stem = f"Control: {CONTROLS[settings.control][0]}" if settings.control else "Enhanced"
        names.append(f"{stem} ({', '.join(parts)})" if parts else stem)
    return _numbered(names)


def _numbered(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return numbered
