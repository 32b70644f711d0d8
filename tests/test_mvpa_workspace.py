import gzip
import hashlib
import io
import json
import re
import shutil
import tarfile
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
from helpers import free_port, refused, reported, serving
from mvpa_data import AFFINE, ROI, SHAPE, grid, save_image, series, write_haxby, write_labels
from playwright.sync_api import expect

from voxelsight.core.downloads import DownloadError
from voxelsight.core.mvpa import Bench, Plan, Preparation, fsaverage, open_experiment
from voxelsight.core.mvpa.bench import remembered
from voxelsight.core.mvpa.geometry import N_VERTICES
from voxelsight.core.mvpa.public import download_haxby
from voxelsight.core.mvpa.slices import UprightMap
from voxelsight.core.mvpa.tasks import make_demo
from voxelsight.core.workspace import Workspace

# Drawing a surface without a graphics card takes longer than all the other tests here.
NO_WEBGL = """
const plain = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
    return kind.includes("webgl") ? null : plain.call(this, kind, ...rest);
};
"""
FIRST_PLOT = "document.querySelector('.js-plotly-plot')"


def test_the_command_reports_each_subject_and_exports_maps(tmp_path):
    root, out = write_haxby(tmp_path / "haxby", 2), tmp_path / "out"
    (root / "dataset.json").write_text('{"simulated": true}')
    options = ["--block-means", "--permutations", 99, "--model", "Ridge", "--out", out]
    facts = reported("classify", root, *options)
    assert (facts["accuracy"], facts["p_value"], facts["simulated"]) == (1, 0.01, True)
    assert [subject["name"] for subject in facts["subjects"]] == ["subj1", "subj2"]
    weights = nibabel.load(out / "simulated-subj2_ridge_weights.nii.gz")
    assert weights.header["descrip"] == b"SIMULATED weights: cat, face, house"
    np.testing.assert_array_equal(weights.affine, AFFINE)
    np.testing.assert_array_equal(weights.get_fdata().all(axis=3), ROI)
    assert "cat,4,0,0,True" in (out / "simulated-subj1_ridge_confusion.csv").read_text()
    assert "Choose from: cat, face, house, rest" in refused("classify", root, "--condition", "dog")


def test_results_follow_content_and_survive_a_move(workspace, tmp_path, monkeypatch):
    root = write_haxby(workspace.root / "data" / "mine")
    mask = save_image(workspace.root / "data" / "own.nii", ROI)
    plans = [Plan(preparation=Preparation(mask=str(mask)), n_permutations=20)]
    (first,) = Bench(workspace, root).run(plans)
    moved = Workspace(shutil.move(workspace.root, tmp_path / "moved"))
    monkeypatch.setattr("voxelsight.core.mvpa.bench.analyse", None)
    ((_, bench),) = remembered(moved).values()
    for (entry,) in (bench.entries(), bench.run([first.plan])):
        assert entry.outcomes["subj1"].info == first.outcomes["subj1"].info
    _, labels, runs = series(1)
    write_labels(moved.root / "data" / "mine" / "subj1" / "labels.txt", labels[::-1], runs)
    assert bench.entries() == []


def test_what_limits_a_result_is_noted_with_it(workspace, tmp_path):
    root = write_haxby(tmp_path / "two", n_runs=2)
    labels = (["cat"] * 12 + ["face"] * 6) * 2
    write_labels(root / "subj1" / "labels.txt", labels, np.arange(36) // 18)
    (entry,) = Bench(workspace, root).run([Plan()])
    notes = " ".join(entry.outcomes["subj1"].info["notes"])
    for caveat in ("same order in every run", "only 4 distinct", "balanced accuracy"):
        assert caveat in notes


def test_surface_maps_export_as_gifti_by_hemisphere():
    surface = fsaverage().keep(np.array([3, N_VERTICES + 5]))
    files = surface.files(np.array([[0.25, 0.5]]), ["p"], "searchlight", outside=1)
    right = nibabel.GiftiImage.from_bytes(files["_hemi-R.func.gii"])
    assert right.meta["AnatomicalStructurePrimary"] == "CortexRight"
    assert right.agg_data().tolist() == [1] * 5 + [0.5] + [1] * (N_VERTICES - 6)


@pytest.mark.parametrize("affine", [AFFINE, AFFINE[:, [2, 0, 1, 3]]])
def test_slices_put_a_voxel_at_its_coordinates(affine):
    volume = grid(affine=affine)
    values = 1.0 * (np.arange(len(volume.places)) == 52)
    upright = UprightMap(volume, values)
    (cut,) = upright.around(2, upright.peak(2), 1, values > 0)
    ((row, column),) = np.argwhere(cut.values == 1)
    place = [cut.across[column], cut.up[row], cut.position]
    np.testing.assert_allclose(place, volume.coordinates[52])
    assert (np.diff(cut.across) > 0).all()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    folder = write_haxby(tmp_path / "mirror")
    archive = folder / "subj1-2010.01.14.tar.gz"
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(folder / "subj1", "subj1")
    md5 = hashlib.md5(archive.read_bytes()).hexdigest()
    (folder / "MD5SUMS").write_text(f"{md5}  {archive.name}\n")
    with serving(folder) as address:
        monkeypatch.setenv("VOXELSIGHT_MIRROR", address)
        yield folder


def test_haxby_downloads_though_the_masks_host_fails(mirror, tmp_path, monkeypatch):
    """User report 16."""
    folder = tmp_path / "haxby2001"
    (note,) = download_haxby(folder, ["1"])
    assert "not the whole-brain mask" in note and "404" in note
    monkeypatch.setenv("VOXELSIGHT_MIRROR", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(DownloadError, match=r"connection to http://127.* failed.*save it as"):
        download_haxby(tmp_path / "elsewhere", ["subj1"])
    assert open_experiment(folder).samples().patterns.shape == (48, 27)


def test_a_damaged_download_leaves_no_subject(mirror, tmp_path):
    (mirror / "subj1-2010.01.14.tar.gz").write_bytes(b"cut off")
    with pytest.raises(DownloadError, match="wrong md5"):
        download_haxby(tmp_path / "haxby2001", ["subj1"])
    assert [path.name for path in (tmp_path / "haxby2001").iterdir()] == ["MD5SUMS"]


def test_difumo_is_fetched_and_its_weights_are_painted_on_voxels(mirror, workspace, rng):
    maps = save_image(mirror / "maps.nii.gz", rng.random((*SHAPE, 5)) * ROI[..., None])
    with zipfile.ZipFile(mirror / "difumo-64.zip", "w") as packed:
        packed.write(maps, "64/3mm/maps.nii.gz")
    (entry,) = Bench(workspace, mirror).run([Plan(preparation=Preparation(atlas="difumo-64"))])
    outcome = entry.outcomes["subj1"]
    assert outcome.info["n_features"] == 5
    content = gzip.decompress(outcome.map_files("weights")["weights.nii.gz"])
    np.testing.assert_array_equal(nibabel.Nifti1Image.from_bytes(content).dataobj[..., 0] != 0, ROI)


def test_the_python_in_the_manual_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[1] / "docs" / "classification.md").read_text("utf-8")
    write_haxby(tmp_path / "haxby2001")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    assert names["test"].p_value < 0.05


def test_the_page_shows_the_demo_and_runs_a_researchers_own_data(user, workspace, tmp_path):
    root = write_haxby(tmp_path / "mine", 2)
    for table in root.glob("*/labels.txt"):
        table.write_text(table.read_text().replace("cat", "<b>cat</b>"))
    page = user.page
    user.go("Classification")
    user.see("Simulate a subject")
    make_demo(workspace)
    page.add_init_script(NO_WEBGL)
    page.reload()
    user.see("Simulated data: no brain was recorded")
    user.see("Accuracy (one dot a left-out run)")
    user.click("tab", "Weight maps")
    user.see("x, left to right (mm)")
    user.click("tab", "Searchlight")
    page.wait_for_function(f"{FIRST_PLOT}?.data?.some(trace => trace.type == 'mesh3d')")
    name, content = user.download("GIFTI")
    assert name == "simulated-searchlight-maps.zip"
    assert (
        "simulated-searchlight-p_hemi-L.func.gii" in zipfile.ZipFile(io.BytesIO(content)).namelist()
    )

    user.click("tab", "Models")
    page.get_by_text("Other recordings").click()
    user.click("tab", "Open a folder")
    user.type("Folder or file", root)
    page.get_by_role("textbox", name="Folder or file").press("Enter")
    user.see("Nothing has been run on these files")
    user.run("Run")
    user.see("Accuracy (one dot a subject)")
    expect(page.get_by_text("Simulated data")).to_have_count(0)
    user.click("tab", "Confusion and significance")
    user.see("<b>cat</b>")
    shown = json.loads(user.download("Results and settings")[1])
    (entry,) = Bench(workspace, root).run([Plan()], ["subj1"])
    assert shown["accuracy"] == entry.outcomes["subj1"].info["accuracy"]
    expect(user.metric("Accuracy")).to_have_text(f"{shown['accuracy']:.3f}")
