"""What each released format stored must open whole. Add an archive a format; change none."""

from pathlib import Path
from zipfile import ZipFile

import pytest

from voxelsight.core.meg.dataset import list_datasets
from voxelsight.core.meg.results import Decoding
from voxelsight.core.mvpa.bench import remembered
from voxelsight.core.pictures import read_picture
from voxelsight.core.pipeline import list_projects
from voxelsight.core.pipeline.result_sets import analyses_run, result_sets
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.folder import FORMAT
from voxelsight.studies import find_study
from voxelsight.studies.records import read_records


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_released_workspace_opens_whole(version, tmp_path):
    with ZipFile(Path(__file__).with_name("stored") / f"format-{version}.zip") as archive:
        archive.extractall(tmp_path / "old")
    workspace = Workspace(tmp_path / "old")
    (project,) = list_projects(workspace)
    reconstructions, imported, enhanced = result_sets(analyses_run(project, "sub-1"))
    assert imported.name == "Reconstruction (outside)"
    assert len(reconstructions.pictures.files) == 3
    assert [read_picture(file).shape for file in enhanced.pictures.files.values()] == [
        (64, 64, 3)
    ] * 3
    assert enhanced.analysis.decoding.n_candidates == 10
    (edit,) = enhanced.analysis.enhancer.mapping.edits.values()
    assert (edit.category, edit.target, edit.saw_stimulus) == ("n01858441", "n01855672", True)
    judgments = read_records(find_study(workspace, "Stored")).judgments
    assert judgments["task"].value_counts().to_dict() == {"similarity": 6, "naming": 3}
    assert set(judgments["rating"].dropna()) == {3}
    ((_, bench),) = remembered(workspace).values()
    (entry,) = bench.entries()
    assert (
        entry.outcomes["subj1"].info["p_value"] == 0.05 and len(entry.outcomes["subj1"].null) == 19
    )
    (epochs,) = list_datasets(workspace)
    (decoding,) = epochs.results(Decoding)
    assert str(decoding.auc) == "0.928 [0.613, 0.989]"
