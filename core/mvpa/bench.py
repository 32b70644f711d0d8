"""An experiment in a workspace: the plans run on it, and their stored outcomes."""

import json
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from voxelsight.core.errors import InputError
from voxelsight.core.files import file_digest, json_digest, write_whole
from voxelsight.core.mvpa import public
from voxelsight.core.mvpa.analysis import analyse, resolved, title
from voxelsight.core.mvpa.opening import open_experiment
from voxelsight.core.mvpa.outcome import Outcome
from voxelsight.core.mvpa.recording import Experiment
from voxelsight.core.mvpa.settings import Plan, Preparation
from voxelsight.core.progress import Progress, silent, span, steps
from voxelsight.core.workspace import Workspace

_VERSION = 1
_KIND = "classification"
_RECORD = "experiment.json"
_PATHS = ("mask", "atlas", "labels")


class Entry(NamedTuple):
    """A plan, and the subjects on whose present files it has been run."""

    key: str
    plan: Plan
    outcomes: dict[str, Outcome]


class Bench:
    """Run plans on the experiment at ``path``, never twice on the same content."""

    def __init__(self, workspace: Workspace, path: Path | str) -> None:
        self.workspace = workspace
        given = Path(path).expanduser().absolute()
        self.place = self._portable(given)
        self.id = json_digest(self.place)[:12]
        self._folder = workspace.root / _KIND / self.id

    @cached_property
    def experiment(self) -> Experiment:
        return open_experiment(self.workspace.locate(self.place))

    def remember(self) -> None:
        """List the experiment on the dashboard."""
        record = {"name": self.experiment.name, "path": self.place}
        write_whole(self._folder / _RECORD, json.dumps(record).encode())

    def forget(self) -> None:
        """Take it off the list. Its data, plans and results stay."""
        (self._folder / _RECORD).unlink(missing_ok=True)

    def run(
        self,
        plans: Sequence[Plan],
        subjects: Sequence[str] = (),
        progress: Progress = silent,
        scheduler: str | None = None,
    ) -> list[Entry]:
        """Run each plan on these subjects, by default on all. Each outcome is stored at once."""
        experiment = self.experiment
        names = list(dict.fromkeys(map(experiment.subject_named, subjects or experiment.subjects)))
        plans = [self._movable(resolved(plan)) for plan in plans]
        entries = [Entry(json_digest(p.model_dump(mode="json"))[:12], p, {}) for p in plans]
        for atlas in {plan.preparation.atlas for plan in plans} & public.DIFUMO.keys():
            public.download_difumo(self._atlases, str(atlas), span(progress, 0, 0))
        for subject, whole in steps(names, progress):
            prepared = None
            for entry, part in steps(entries, whole):
                plan = entry.plan
                recipe = _recipe(plan, self._inputs(subject, plan.preparation))
                if (result := self.workspace.store.find(_KIND, recipe)) is None:
                    if prepared is None or prepared[0] != plan.preparation:
                        located = self._located(plan.preparation)
                        recording, samples = experiment.read(subject, located, span(part, 0, 0.2))
                        prepared = (plan.preparation, recording.features, samples)
                    info, arrays = analyse(prepared[2], plan, span(part, 0.2, 1), scheduler)
                    info |= {"title": title(plan, prepared[1]), "simulated": experiment.simulated}
                    result = self.workspace.store.save(_KIND, recipe, info, arrays)
                entry.outcomes[subject] = Outcome(result)
                self.remember()
                write_whole(self._plan_file(entry.key), plan.model_dump_json().encode())
        return entries

    def entries(self) -> list[Entry]:
        """The plans run so far, oldest first. Outcomes of files since changed are left out."""
        entries, inputs = [], cache(self._inputs)
        for file in (self._folder / "plans").glob("*.json"):
            plan = Plan.model_validate_json(file.read_bytes())
            found = {
                subject: self._find(subject, plan, inputs) for subject in self.experiment.subjects
            }
            if outcomes := {subject: one for subject, one in found.items() if one}:
                entries.append(Entry(file.stem, plan, outcomes))
        return sorted(entries, key=lambda e: min(o.result.created for o in e.outcomes.values()))

    def drop(self, key: str) -> None:
        """Take a plan off the list. Running it again finds its stored outcomes."""
        self._plan_file(key).unlink(missing_ok=True)

    def _find(
        self, subject: str, plan: Plan, inputs: Callable[[str, Preparation], dict[str, Any]]
    ) -> Outcome | None:
        try:
            recipe = _recipe(plan, inputs(subject, plan.preparation))
        except InputError:  # a file that the plan names has gone, or this subject lacks it
            return None
        result = self.workspace.store.find(_KIND, recipe)
        return Outcome(result) if result else None

    def _inputs(self, subject: str, preparation: Preparation) -> dict[str, Any]:
        """What determines the samples. Files count by name and content, wherever they lie."""
        files = self.experiment.source(subject, self._located(preparation)).files
        if missing := [file for file in files if not file.is_file()]:
            raise InputError(f"{missing[0]} is not a file. Check the path.")
        names = {name: Path(value).name for name, value in _paths(preparation).items()}
        return {
            "files": [[file.name, file_digest(file)] for file in files],
            "subject": subject,
            "preparation": preparation.model_dump(mode="json", exclude_defaults=True) | names,
            "simulated": self.experiment.simulated,
        }

    def _portable(self, path: Path) -> str:
        """As `Workspace.portable`, but a file keeps its own name and folder if it is a link."""
        if path.is_dir():
            return self.workspace.portable(path)
        return (Path(self.workspace.portable(path.parent)) / path.name).as_posix()

    def _movable(self, plan: Plan) -> Plan:
        files = {name: Path(v).expanduser() for name, v in _paths(plan.preparation).items()}
        changes = {name: self._portable(file) for name, file in files.items() if file.is_file()}
        if str(plan.preparation.atlas).casefold() == "difumo":
            changes["atlas"] = "difumo-1024"
        return plan.model_copy(update={"preparation": plan.preparation.model_copy(update=changes)})

    def _located(self, preparation: Preparation) -> Preparation:
        files = {name: self.workspace.locate(v) for name, v in _paths(preparation).items()}
        changes = {name: str(file) for name, file in files.items() if file.is_file()}
        if preparation.atlas in public.DIFUMO:
            changes["atlas"] = str(public.difumo_path(self._atlases, preparation.atlas))
        return preparation.model_copy(update=changes)

    def _plan_file(self, key: str) -> Path:
        return self._folder / "plans" / f"{key}.json"

    @property
    def _atlases(self) -> Path:
        return self.workspace.root / "data" / "atlases"


def remembered(workspace: Workspace) -> dict[str, tuple[str, Bench]]:
    """The name and bench of each experiment that has been opened, by id, the latest first."""
    files = (workspace.root / _KIND).glob(f"*/{_RECORD}")
    found = {}
    for file in sorted(files, key=lambda file: -file.stat().st_mtime):
        record = json.loads(file.read_bytes())
        bench = Bench(workspace, workspace.locate(record["path"]))
        found[bench.id] = (record["name"], bench)
    return found


def _recipe(plan: Plan, inputs: dict[str, Any]) -> dict[str, Any]:
    # Defaults are left out, so that a setting added later leaves the keys as they are.
    settings = plan.model_dump(mode="json", exclude_defaults=True, exclude={"preparation"})
    return {"version": _VERSION, **inputs, "settings": settings}


def _paths(preparation: Preparation) -> dict[str, str]:
    return {name: value for name in _PATHS if (value := getattr(preparation, name))}
