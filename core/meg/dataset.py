"""Epochs on disk, with their results in a workspace. Commands and pages both go through here."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from voxelsight.core.files import (
    file_digest,
    json_digest,
    natural_order,
    write_whole,
)
from voxelsight.core.meg import analyses
from voxelsight.core.meg.cohort import Cohort, open_cohort
from voxelsight.core.meg.folds import check_evaluation, evaluated
from voxelsight.core.meg.overview import overview
from voxelsight.core.meg.readers import find_files
from voxelsight.core.meg.results import Decoding, Findings, Overview, Submission, Timecourse
from voxelsight.core.meg.settings import MegSettings
from voxelsight.core.parallel import run_parts
from voxelsight.core.progress import Progress, silent
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.store import Result

Kind = TypeVar("Kind", bound=Findings)

VERSION = 1
"""Raise it whenever any method's output changes."""
_FOLDER = "meg"
_KINDS: dict[type[Findings], str] = {
    Decoding: "meg-decoding",
    Timecourse: "meg-timecourse",
    Submission: "meg-submission",
    Overview: "meg-overview",
}
_DEFAULTS = MegSettings()


class MegDataset:
    """A file or folder of epochs. Each analysis is computed once, and then read from the store.

    Parameters
    ----------
    path : Path or str
        A ``.mat``, ``.npz`` or ``-epo.fif`` file, or a folder with one for each subject.
    """

    def __init__(self, path: Path | str, workspace: Workspace | None = None) -> None:
        self.workspace = workspace or Workspace()
        self.path = Path(path).expanduser().resolve()
        self.portable = self.workspace.portable(self.path)
        self.id = json_digest(self.portable)[:12]
        self._record = self.workspace.root / _FOLDER / f"{self.id}.json"

    @cached_property
    def cohort(self) -> Cohort:
        return open_cohort(self.path)

    @cached_property
    def digest(self) -> str:
        """Of the files' names and content."""
        files = find_files(self.path)
        digests = [self._known_digest(file) for file in files]
        if None in digests:
            self.cohort  # noqa: B018 - refuses bad or oversized files before they are read whole
            digests = run_parts(self._digest, files, locally="threads")
        return json_digest([[file.name for file in files], digests])

    def check(self, planned: Iterable[MegSettings]) -> None:
        """Refuse at once any decoding that the subjects or their labels rule out."""
        for settings in planned:
            self.cohort.classes(settings.classes)
            check_evaluation(self.cohort, evaluated(self.cohort, settings))

    def decode(
        self,
        settings: MegSettings = _DEFAULTS,
        progress: Progress = silent,
        scheduler: str | None = None,
    ) -> Decoding:
        """See `analyses.decode`."""
        chosen = evaluated(self.cohort, settings)
        return self._stored(
            Decoding, chosen, lambda: analyses.decode(self.cohort, chosen, progress, scheduler)
        )

    def over_time(
        self, settings: MegSettings = _DEFAULTS, progress: Progress = silent
    ) -> Timecourse:
        """See `analyses.decode_over_time`."""
        chosen = evaluated(self.cohort, settings).for_time()
        return self._stored(
            Timecourse, chosen, lambda: analyses.decode_over_time(self.cohort, chosen, progress)
        )

    def submission(
        self, settings: MegSettings = _DEFAULTS, progress: Progress = silent
    ) -> Submission:
        """See `analyses.predict_unlabelled`."""
        chosen = settings.but(evaluation="across")
        return self._stored(
            Submission, chosen, lambda: analyses.predict_unlabelled(self.cohort, chosen, progress)
        )

    def overview(self, settings: MegSettings = _DEFAULTS, progress: Progress = silent) -> Overview:
        """See `overview.overview`."""
        chosen = MegSettings(classes=settings.classes, reject=settings.reject)
        return self._stored(Overview, chosen, lambda: overview(self.cohort, chosen, progress))

    def results(self, kind: type[Kind]) -> list[Kind]:
        """What has been computed from the files as they are now, oldest first."""
        return [
            kind(result.info, _StoredArrays(result))
            for result in self.workspace.store.all(_KINDS[kind])
            if (result.recipe["data"], result.recipe["version"]) == (self.digest, VERSION)
        ]

    def remember(self) -> None:
        """List the data set on the dashboard."""
        if not self._record.exists():
            write_whole(self._record, json.dumps({"path": self.portable}).encode())

    def forget(self) -> None:
        """Take it off the list. Its results stay, and return if the files are opened again."""
        self._record.unlink(missing_ok=True)

    def _stored(self, kind: type[Kind], settings: MegSettings, compute: Callable[[], Kind]) -> Kind:
        recipe = {
            "version": VERSION,
            "data": self.digest,
            "settings": settings.model_dump(mode="json", exclude_defaults=True),
        }
        store = self.workspace.store
        if (result := store.find(_KINDS[kind], recipe)) is None:
            found = compute()
            result = store.save(_KINDS[kind], recipe, found.info, found.arrays)
        self.remember()
        return kind(result.info, _StoredArrays(result))

    def _file_state(self, file: Path) -> dict[str, Any]:
        state = file.stat()
        stamp = [state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns]
        return {"path": self.workspace.portable(file), "stamp": stamp}

    def _known_digest(self, file: Path) -> str | None:
        known = self.workspace.store.find("meg-file", self._file_state(file))
        return str(known.info["digest"]) if known else None

    def _digest(self, file: Path) -> str | None:
        """Kept between processes, since gigabytes take seconds to digest."""
        if (digest := self._known_digest(file)) is None:
            state, digest = self._file_state(file), file_digest(file)
            self.workspace.store.save("meg-file", state, {"digest": digest})
        return digest


def list_datasets(workspace: Workspace) -> list[MegDataset]:
    """The data sets that have been opened in a workspace."""
    records = (workspace.root / _FOLDER).glob("*.json")
    paths = [workspace.locate(json.loads(record.read_bytes())["path"]) for record in records]
    ordered = sorted(paths, key=lambda path: natural_order(path.name.casefold()))
    return [MegDataset(path, workspace) for path in ordered]


class _StoredArrays(Mapping[str, NDArray[Any]]):
    """Read when first wanted, so that listing many results stays quick."""

    def __init__(self, result: Result) -> None:
        self._result = result

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        return self._result.arrays()

    def __getitem__(self, key: str) -> NDArray[Any]:
        return self._arrays[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)
