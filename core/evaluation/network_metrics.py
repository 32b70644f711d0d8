"""The network metrics that reconstruction papers report, in MindEye2's conventions.

Pictures are brought to 256 px and then bilinearly to the network's size. A two-way score is
the share of other stimuli whose features correlate less with a picture's than its own
stimulus's do; here ties count half. A distance is one minus that own correlation.
"""

from dataclasses import dataclass

import numpy as np

from voxelsight.core.arrays import Floats, correlate_rows
from voxelsight.core.errors import check_option
from voxelsight.core.evaluation.nway import Ranks
from voxelsight.core.evaluation.scores import scoring_recipe
from voxelsight.core.picture_sets import PictureSet
from voxelsight.core.pictures import PictureFiles
from voxelsight.core.progress import Progress, silent, span
from voxelsight.core.workspace import Workspace

_KIND = "network-scores"
_VERSION = 1


@dataclass(frozen=True)
class NetworkMetric:
    """A network, and the name of the module in it whose output is compared."""

    network: str
    weights: str
    megabytes: int
    layer: str
    side: int
    is_distance: bool = False

    @property
    def convention(self) -> str:
        score = (
            "correlation distance, lower is better" if self.is_distance else "two-way, chance 0.5"
        )
        return f"{self.weights}, {self.layer or 'image embedding'}, at {self.side} px; {score}"


_ALEXNET = ("alexnet", "torchvision AlexNet IMAGENET1K_V1", 244)
NETWORK_METRICS = {
    "AlexNet(2)": NetworkMetric(*_ALEXNET, "features.4", 256),
    "AlexNet(5)": NetworkMetric(*_ALEXNET, "features.11", 256),
    "Inception": NetworkMetric(
        "inception", "torchvision Inception v3 IMAGENET1K_V1", 109, "avgpool", 342
    ),
    "CLIP": NetworkMetric("clip", "OpenAI CLIP ViT-L/14", 1710, "", 224),
    "EffNet": NetworkMetric(
        "effnet", "torchvision EfficientNet-B1 IMAGENET1K_V2", 32, "avgpool", 255, True
    ),
    "SwAV": NetworkMetric("swav", "SwAV ResNet-50, 800 epochs", 114, "avgpool", 224, True),
    "ResNet-50": NetworkMetric(
        "resnet50", "timm resnet50.a1_in1k (not a standard metric)", 102, "global_pool", 224
    ),
}


def stored_network_scores(
    stimuli: PictureFiles, pictures: PictureSet, workspace: Workspace
) -> dict[str, Floats]:
    """For each metric that has been computed, one score for each stimulus, in name order."""
    _, inputs = scoring_recipe(stimuli, pictures)
    results = {
        name: workspace.store.find(_KIND, {"version": _VERSION, "metric": name, **inputs})
        for name in NETWORK_METRICS
    }
    return {name: result.arrays()["scores"] for name, result in results.items() if result}


def network_scores(
    name: str,
    stimuli: PictureFiles,
    pictures: PictureSet,
    workspace: Workspace,
    progress: Progress = silent,
) -> Floats:
    """One score for each stimulus, in name order. Weights are downloaded on first use."""
    name = check_option("network metric", name, NETWORK_METRICS)
    if (stored := stored_network_scores(stimuli, pictures, workspace).get(name)) is not None:
        return stored
    from voxelsight.core.evaluation.metric_networks import layer_features

    metric = NETWORK_METRICS[name]
    names, inputs = scoring_recipe(stimuli, pictures)
    truths = layer_features(metric, [stimuli[n] for n in names], workspace, span(progress, 0, 0.5))
    shown = layer_features(
        metric, [(pictures.files[n],) for n in names], workspace, span(progress, 0.5, 1)
    )
    similarity = correlate_rows(shown, truths)
    if metric.is_distance:
        scores = 1 - similarity.diagonal()
    else:
        scores = Ranks.of(similarity, np.arange(len(names))).n_way(2)
    recipe = {"version": _VERSION, "metric": name, **inputs}
    workspace.store.save(_KIND, recipe, {"convention": metric.convention}, {"scores": scores})
    return scores
