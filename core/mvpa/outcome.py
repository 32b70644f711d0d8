"""A stored analysis of one subject: its figures, tables and maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxelsight.core.arrays import Floats
from voxelsight.core.mvpa.classification import PermutationTest
from voxelsight.core.mvpa.geometry import Geometry, Points, from_arrays
from voxelsight.core.mvpa.searchlights import Searchlight
from voxelsight.core.tables import to_csv
from voxelsight.core.workspace.store import Result

_NULL_COLUMNS = {"null": "balanced_accuracy", "maxima": "maximum"}


@dataclass(frozen=True, eq=False)
class Outcome:
    result: Result

    @property
    def info(self) -> Mapping[str, Any]:
        """The figures and notes, as JSON values."""
        return self.result.info

    @property
    def conditions(self) -> list[str]:
        return list(self.info["conditions"])

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.result.arrays()

    @cached_property
    def null(self) -> Floats:
        """A classification's balanced accuracy under each shuffle. The maps stay on disk."""
        with np.load(self.result.folder / "arrays.npz") as stored:
            return np.asarray(stored.get("null", ()))

    @cached_property
    def geometry(self) -> Geometry | None:
        return from_arrays(self.arrays)

    @property
    def searchlight(self) -> Searchlight:
        scores, maxima, sizes = (self.arrays[name] for name in ("scores", "maxima", "sizes"))
        return Searchlight(scores, maxima, sizes, self.info["radius"])

    def maps(self) -> dict[str, tuple[Floats, list[str]]]:
        """Each kind of map, of shape (n_maps, n_places), with the names of its rows."""
        if "scores" not in self.arrays:
            kinds = [kind for kind in ("weights", "activations") if kind in self.arrays]
            return {kind: (self.arrays[kind], self.conditions) for kind in kinds}
        maps = {"searchlight": (self.searchlight.scores[None], ["balanced accuracy"])}
        if self.info["n_permutations"]:
            maps["searchlight-p"] = (self.searchlight.p_values[None], ["family-wise p"])
        return maps

    def map_files(self, kind: str) -> dict[str, bytes]:
        """A kind of map as NIfTI or GIFTI, by file name; as CSV if its places form neither."""
        maps, names = self.maps()[kind]
        if self.geometry is None or isinstance(self.geometry, Points):
            table = pd.DataFrame({"feature": np.arange(maps.shape[1]) + 1})
            if self.geometry is not None:
                table[list("xyz")] = self.geometry.coordinates
            values = pd.DataFrame(maps.T, columns=names)
            return {f"{kind}.csv": self._csv(pd.concat([table, values], axis=1))}
        title = "SIMULATED " * self.info["simulated"] + f"{kind}: {', '.join(names)}"
        files = self.geometry.files(maps, names, title, outside=float(kind == "searchlight-p"))
        return {kind + ending: content for ending, content in files.items()}

    def table_names(self) -> list[str]:
        nulls = [f"{name}.csv" for name in _NULL_COLUMNS if len(self.arrays.get(name, ()))]
        return ["confusion.csv", "conditions.csv"] * ("confusion" in self.info) + nulls

    def table(self, name: str) -> bytes:
        """The confusion matrix, the order of the maps, or a null distribution, as CSV."""
        kind = name.removesuffix(".csv")
        if kind in _NULL_COLUMNS:
            return self._csv(pd.DataFrame({_NULL_COLUMNS[kind]: self.arrays[kind]}))
        truths = pd.DataFrame({"condition": self.conditions})
        if kind == "conditions":
            return self._csv(truths.assign(map=truths.index + 1))
        columns = [f"taken for {condition}" for condition in self.conditions]
        return self._csv(truths.join(pd.DataFrame(self.info["confusion"], columns=columns)))

    def files(self) -> dict[str, bytes]:
        """Every map and table, by file name."""
        maps = {name: file for kind in self.maps() for name, file in self.map_files(kind).items()}
        return maps | {name: self.table(name) for name in self.table_names()}

    def _csv(self, table: pd.DataFrame) -> bytes:
        return to_csv(table.assign(simulated=True) if self.info["simulated"] else table)


def group_p_value(outcomes: Sequence[Outcome]) -> float | None:
    """p for the subjects' mean balanced accuracy, against no effect in any of them."""
    nulls = [outcome.null for outcome in outcomes]
    if not min(map(len, nulls)):
        return None
    observed = np.mean([outcome.info["balanced_accuracy"] for outcome in outcomes])
    return PermutationTest(float(observed), np.mean(nulls, axis=0)).p_value


def summary_table(outcomes: Mapping[tuple[str, str], Outcome]) -> pd.DataFrame:
    """One row for each analysis and subject."""
    columns = ("accuracy", "balanced_accuracy", "chance", "p_value", "n_permutations")
    rest = ("n_samples", "n_features", "seed", "simulated")
    return pd.DataFrame(
        {"analysis": analysis, "subject": subject} | {c: one.info[c] for c in (*columns, *rest)}
        for (analysis, subject), one in outcomes.items()
    )
