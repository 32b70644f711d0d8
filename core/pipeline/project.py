"""A data set as the workspace knows it: where it is, its settings, and what has been run."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import count
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from voxelsight.core.categories.edits import EditLog
from voxelsight.core.categories.looks import looks_from
from voxelsight.core.data import Dataset, Subject, open_dataset
from voxelsight.core.enhancement import EnhancementSettings, Enhancer
from voxelsight.core.enhancement.exemplars import exemplar_scope
from voxelsight.core.errors import InputError
from voxelsight.core.files import natural_order, write_whole
from voxelsight.core.picture_sets import PictureSet
from voxelsight.core.pipeline.decodings import Decodings
from voxelsight.core.pipeline.reconstructions import import_reconstructions
from voxelsight.core.pipeline.settings import IMPORTED, Settings, Sweep
from voxelsight.core.reconstruction import Pairing, pair_folder
from voxelsight.core.workspace import Workspace


class Run(BaseModel):
    """Settings that were run for a subject, and the key of each picture they last gave."""

    subject: str | None
    settings: Settings
    pictures: dict[str, str] = {}


class Import(BaseModel):
    """Imported reconstructions, and whose they are, where that is known."""

    name: str
    subject: str | None = None


class Record(BaseModel):
    """The content of ``projects/<id>.json``.

    ``imports`` is keyed by the reconstruction setting that selects each, and ``own_import`` is
    the one that the data set's ``reconstructions`` folder last gave.
    """

    name: str
    path: str
    simulated: bool
    settings: Settings
    imports: dict[str, Import] = {}
    own_import: str | None = None
    sweep: Sweep | None = None
    runs: list[Run] = []

    def all_settings(self) -> list[Settings]:
        return [self.settings, *(run.settings for run in self.runs)]


class Project:
    """One data set in a workspace. Make a new instance to see changes made elsewhere."""

    def __init__(self, workspace: Workspace, project_id: str) -> None:
        self.workspace, self.id = workspace, project_id
        self.file = _folder(workspace) / f"{project_id}.json"
        self.record = Record.model_validate_json(self.file.read_bytes())
        self.subject: Callable[[str], Subject] = cache(lambda name: self.dataset.subject(name))
        self.enhancer: Callable[[EnhancementSettings, str | None], Enhancer] = cache(self._enhancer)

    @cached_property
    def dataset(self) -> Dataset:
        return open_dataset(self.workspace.locate(self.record.path))

    @cached_property
    def decodings(self) -> Decodings:
        return Decodings(self.dataset, self.workspace.store)

    def test_stimuli(self, subject: str | None) -> list[str]:
        return self.subject(subject).test_stimuli if subject else sorted(self.dataset.stimuli)

    def true_categories(self, subject: str | None) -> dict[str, str]:
        labels = self.subject(subject).categories if subject else self.dataset.labels
        return {name: labels[name] for name in self.test_stimuli(subject) if name in labels}

    @contextmanager
    def editing(self) -> Iterator[Record]:
        """Change the record, without losing what another tab or job writes meanwhile."""
        with _lock(self.workspace):
            record = Record.model_validate_json(self.file.read_bytes())
            yield record
            write_whole(self.file, record.model_dump_json(indent=1).encode())
        self.record = record

    def use(self, settings: Settings) -> None:
        with self.editing() as record:
            record.settings = settings

    def pair(self, folder: Path, subject: str | None = None) -> Pairing:
        """Match outside reconstructions to a subject's test stimuli, or else to anyone's."""
        subjects = [subject] if subject else self.dataset.subject_names or [""]
        tested = {name for one in subjects for name in self.test_stimuli(one)}
        stimuli = {name: self.dataset.stimuli.get(name, ()) for name in tested}
        return pair_folder(folder, stimuli, self.workspace.store)

    def add_reconstructions(self, pictures: PictureSet, subject: str | None = None) -> str:
        """Import a set, and return the value of ``Settings.reconstruction`` that selects it."""
        setting = IMPORTED + import_reconstructions(pictures, self.workspace.store)
        with self.editing() as record:
            taken = {known.name for key, known in record.imports.items() if key != setting}
            names = (f"{pictures.name} {n}" if n > 1 else pictures.name for n in count(1))
            record.imports[setting] = Import(
                name=next(n for n in names if n not in taken), subject=subject
            )
        return setting

    def remove_reconstructions(self, setting: str) -> None:
        """Take an import, and what was made from it, off the lists. Studies keep their copies."""
        with self.editing() as record:
            record.imports.pop(setting, None)
            record.runs = [run for run in record.runs if run.settings.reconstruction != setting]
            if record.settings.reconstruction == setting:
                others = [] if self.dataset.subject_names else list(record.imports)
                record.settings = record.settings.with_reconstruction([*others, "ridge"][0])

    def follow_own_reconstructions(self) -> None:
        """Import the data set's ``reconstructions`` folder if it is new or has changed.

        Settings and runs that used its earlier content move on to the new, and so go out of date.
        """
        dataset, old = self.dataset, self.record.own_import
        if dataset.reconstructions is None:
            return
        subjects = dataset.subject_names
        try:
            pictures = self.pair(dataset.reconstructions).pictures
        except InputError:  # the Data page says why, and the recordings can still be used
            return
        if IMPORTED + import_reconstructions(pictures, self.workspace.store) == old:
            return
        new = self.add_reconstructions(pictures, subjects[0] if len(subjects) == 1 else None)
        with self.editing() as record:
            if earlier := record.imports.pop(old or "", None):
                record.imports[new].name = earlier.name
            record.own_import = new
            if old is None and len(subjects) < 2:
                record.settings = record.settings.but(reconstruction=new)
            _revise(record, lambda s: s.but(reconstruction=new) if s.reconstruction == old else s)

    def move_to(self, path: Path) -> None:
        """Point at the data set's new place, with the exemplars, weights and edits inside it."""
        old, new = self.workspace.locate(self.record.path), open_dataset(path).root
        old_folder, new_folder = (old.parent, new.parent) if new.is_file() else (old, new)

        def moved(portable: str | None) -> str | None:
            place = self.workspace.locate(portable or "")
            if not portable or not place.is_relative_to(old_folder):
                return portable
            return self.workspace.portable(new_folder / place.relative_to(old_folder))

        def relocated(settings: Settings) -> Settings:
            own = settings.enhancement
            changed = own.but(exemplars=moved(own.exemplars), weights=moved(own.weights))
            if changed.exemplars != own.exemplars:
                log = EditLog(self.workspace, exemplar_scope(str(own.exemplars)))
                log.move_to(exemplar_scope(str(changed.exemplars)))
            unlabelled = {"unlabelled": moved(settings.training.unlabelled)}
            training = settings.training.model_copy(update=unlabelled)
            return settings.but(enhancement=changed, training=training)

        with self.editing() as record:
            record.path = self.workspace.portable(new)
            _revise(record, relocated)

    def _enhancer(self, settings: EnhancementSettings, subject: str | None) -> Enhancer:
        tested = self.dataset.pictures_of(self.test_stimuli(subject))
        return Enhancer(self.workspace, settings, tested, looks_from(self.dataset.feature_file))


def list_projects(workspace: Workspace) -> list[Project]:
    ids = sorted((file.stem for file in _folder(workspace).glob("*.json")), key=natural_order)
    return [Project(workspace, project_id) for project_id in ids]


def add_project(
    workspace: Workspace, path: Path | str, settings: Settings | None = None
) -> Project:
    """Open a data set and remember it; or find it again, with its settings as they were.

    A ``reconstructions`` folder in it is imported.
    """
    dataset = open_dataset(path)
    for name in dataset.subject_names:
        dataset.subject(name)  # a data set that cannot be read is not added
    portable = workspace.portable(dataset.root)
    with _lock(workspace):
        project = next((p for p in list_projects(workspace) if p.record.path == portable), None)
        if project is None:
            chosen = settings or _first_settings(workspace, dataset)
            record = Record(
                name=dataset.name, path=portable, simulated=dataset.simulated, settings=chosen
            )
            file = _unused_file(workspace, dataset.name)
            write_whole(file, record.model_dump_json(indent=1).encode())
            project = Project(workspace, file.stem)
    project.follow_own_reconstructions()
    return project


def _revise(record: Record, change: Callable[[Settings], Settings]) -> None:
    record.settings = change(record.settings)
    for run in record.runs:
        run.settings = change(run.settings)


def _first_settings(workspace: Workspace, dataset: Dataset) -> Settings:
    exemplars = workspace.portable(dataset.exemplars) if dataset.exemplars else None
    return Settings(
        categories="decoded" if dataset.subject_names else "true",
        enhancement=EnhancementSettings(exemplars=exemplars),
    )


def _unused_file(workspace: Workspace, name: str) -> Path:
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40] or "data"
    files = (_folder(workspace) / f"{slug}{f'-{n}' if n > 1 else ''}.json" for n in count(1))
    return next(file for file in files if not file.exists())


def _folder(workspace: Workspace) -> Path:
    return workspace.root / "projects"


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.root / "projects.lock")
