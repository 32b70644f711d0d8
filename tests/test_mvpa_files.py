import contextlib
import gzip
import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mvpa_data import (
    AFFINE,
    CONDITIONS,
    ROI,
    SHAPE,
    save_image,
    series,
    write_bids,
    write_haxby,
    write_hdf5,
    write_labels,
)
from nilearn import datasets, maskers, signal, surface

from voxelsight.core.errors import InputError
from voxelsight.core.mvpa import Points, Preparation, Volume, cross_validate, open_experiment
from voxelsight.core.mvpa.geometry import N_VERTICES, from_coordinates
from voxelsight.core.mvpa.labels import read_events, read_labels


def samples_of(path, **preparation):
    return open_experiment(path).samples(preparation=Preparation(**preparation))


@pytest.fixture
def haxby(tmp_path):
    return write_haxby(tmp_path / "haxby2001")


@pytest.mark.parametrize("detrend", [0, 1])
def test_runs_are_cleaned_as_nilearn_cleans_them(haxby, detrend):
    volumes, labels, runs = series(1)
    signals = volumes.astype(np.float32)[ROI > 0].T.astype(float)
    cleaned = signal.clean(signals, runs, detrend=bool(detrend), standardize="zscore_sample")
    samples = samples_of(haxby, detrend=detrend)
    np.testing.assert_allclose(samples.patterns, cleaned[labels != "rest"], atol=1e-5)
    subset = samples_of(haxby, detrend=detrend, block_means=True, conditions=["HOUSE", "cat"])
    means = cleaned[np.isin(labels, ["house", "cat"])].reshape(8, 4, -1).mean(axis=1)
    np.testing.assert_allclose(subset.patterns, means, atol=1e-5)
    assert subset.conditions == ("cat", "house")


def test_a_shift_follows_the_delayed_response(tmp_path):
    root = write_haxby(tmp_path, delay=3)
    assert cross_validate(samples_of(root, shift=6)).accuracy > 0.95
    assert cross_validate(samples_of(root)).accuracy < 0.7
    assert np.bincount(samples_of(root, shift=6).runs).tolist() == [9] * 4


def test_a_run_of_rest_alone_is_left_out_and_named(haxby):
    _, labels, runs = series(1)
    write_labels(haxby / "subj1" / "labels.txt", np.where(runs == 2, "rest", labels), runs)
    samples = samples_of(haxby)
    assert samples.run_names == ("0", "1", "3")
    assert "Run 2 has none of the conditions" in samples.notes[0]


def test_a_series_with_any_name_takes_a_mask_and_a_table_from_elsewhere(haxby, tmp_path):
    expected, folder = samples_of(haxby), haxby / "subj1"
    (tmp_path / "other").mkdir()
    scan = shutil.copy(folder / "bold.nii.gz", tmp_path / "other" / "scan.nii.gz")
    files = {"mask": str(folder / "mask4_vt.nii.gz"), "labels": str(folder / "labels.txt")}
    np.testing.assert_array_equal(samples_of(scan, **files).patterns, expected.patterns)


def test_the_whole_brain_is_its_mask_or_else_the_bright_voxels(haxby):
    volumes = series(1)[0]
    volumes[0] -= 495
    volumes[1, 0, 0, 5] = np.nan
    save_image(haxby / "subj1" / "bold.nii.gz", volumes)
    assert samples_of(haxby, space="brain").patterns.shape[1] == 5 * 35 - 1
    save_image(haxby / "mask.nii.gz", np.ones(SHAPE))
    masked = samples_of(haxby, space="brain")
    assert masked.patterns.shape[1] == len(masked.geometry.places) == 6 * 35 - 1
    assert "1 features with missing values" in masked.notes[0]


@pytest.mark.parametrize(
    ("name", "values", "affine", "message"),
    [
        ("mask4_vt", np.ones((6, 7, 4)), AFFINE, r"\(6, 7, 4\).*\(6, 7, 5\)"),
        (
            "mask4_vt",
            ROI,
            np.diag([3, 3, 3, 1]),
            r"\[\[3.0, 0.0, 0.0, 0.0\].*\[\[-3.0, 0.0, 0.0, 9",
        ),
        ("mask4_vt", 0 * ROI, AFFINE, "only zeros"),
        ("mask4_vt", ROI.cumsum(axis=0), AFFINE, "from 1 to 3 besides 0"),
        ("bold", np.ones((*SHAPE, 70)), AFFINE, "72 rows.*70 volumes"),
    ],
)
def test_mismatches_name_both_values(haxby, name, values, affine, message):
    save_image(haxby / "subj1" / f"{name}.nii.gz", values, affine)
    with pytest.raises(InputError, match=message):
        samples_of(haxby)


def test_a_series_past_the_limit_is_refused_before_it_is_read(haxby, monkeypatch):
    monkeypatch.setattr("voxelsight.core.mvpa.recording.MAX_VALUES", 1000)
    with pytest.raises(InputError, match="72 volumes of 27 features exceed the limit of 1,000"):
        samples_of(haxby)


@pytest.mark.parametrize("kind", ["maps", "labels"])
def test_atlas_signals_are_nilearns(haxby, tmp_path, rng, kind):
    finer = AFFINE @ np.diag([0.5, 0.5, 0.5, 1])
    values = (
        rng.random((12, 14, 10, 4)) ** 4 if kind == "maps" else rng.integers(5, size=(12, 14, 10))
    )
    atlas = save_image(tmp_path / "atlas.nii.gz", values, finer)
    coarse = nibabel.Nifti1Image(values[::2, ::2, ::2].astype(np.float32), AFFINE)
    masker = (maskers.NiftiMapsMasker if kind == "maps" else maskers.NiftiLabelsMasker)(
        coarse, standardize=None
    )
    expected = masker.fit_transform(haxby / "subj1" / "bold.nii.gz")[series(1)[1] != "rest"]
    samples = samples_of(haxby, atlas=str(atlas), scale=False)
    np.testing.assert_allclose(samples.patterns, expected, rtol=1e-4)
    assert "does not say that it is in MNI space" in samples.notes[-1]


def test_the_surface_projection_is_nilearns(tmp_path, rng):
    affine = np.array([[10.0, 0, 0, -90], [0, 10, 0, -126], [0, 0, 10, -72], [0, 0, 0, 1]])
    bold = save_image(tmp_path / "bold.nii", rng.random((19, 22, 19, 4)), affine)
    write_labels(tmp_path / "labels.txt", "abba", "1122")
    meshes = datasets.fetch_surf_fsaverage("fsaverage5")
    expected = surface.vol_to_surf(bold, meshes["pial_right"], inner_mesh=meshes["white_right"])
    samples = samples_of(bold, space="surface", mask="right", scale=False)
    np.testing.assert_allclose(samples.patterns, expected.T, atol=1e-4)
    assert samples.geometry.places[0] == N_VERTICES


def test_bids_events_give_the_samples_of_the_label_table(haxby, tmp_path):
    root, mask = write_bids(tmp_path / "bids"), str(haxby / "subj1" / "mask4_vt.nii.gz")
    expected, found = samples_of(haxby), samples_of(root, mask=mask, shift=4)
    for name in ("patterns", "labels", "runs", "blocks"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    assert "look raw" in found.notes[-1]


def test_a_derivative_inherits_events_and_must_be_of_one_kind(tmp_path, rng):
    raw = write_bids(tmp_path, n_runs=2)
    folder = raw / "derivatives" / "fmriprep" / "sub-1" / "func"
    for run, bold in enumerate(sorted(raw.glob("sub-1/func/*.nii.gz"))):
        stem = f"sub-1_task-view_run-{run}"
        for space in ("T1w", "MNI152"):
            save_image(folder / f"{stem}_space-{space}_desc-brain_mask.nii.gz", ROI)
            shutil.copy(bold, folder / f"{stem}_space-{space}_desc-preproc_bold.nii.gz")
        for side in "LR":
            rows = rng.random((18, N_VERTICES), np.float32) + (side == "R")
            image = nibabel.GiftiImage(darrays=list(map(nibabel.gifti.GiftiDataArray, rows)))
            nibabel.save(image, folder / f"{stem}_hemi-{side}_space-fsaverage5_bold.func.gii")
    root = folder.parents[1]
    with pytest.raises(InputError, match=r"space-MNI152.*space-T1w.*Select one"):
        samples_of(root)
    assert samples_of(root, select="space-T1w", shift=4).patterns.shape == (24, 27)
    both = samples_of(root, space="surface", shift=4, scale=False).patterns
    assert both[:, :N_VERTICES].max() <= 1 <= both[:, N_VERTICES:].min()


def test_short_and_overlapping_events(tmp_path):
    path = tmp_path / "events.tsv"
    rows = ["onset;Duration;Trial Type", "8;6;b", "0,7;n/a;a", "12;4;A", "3;1;n/a"]
    path.write_text("\n".join(rows))
    labels, _, n_shared = read_events(path, 9, tr=2, shift=2)
    assert labels.tolist() == ["rest", "a", "rest", "rest", "rest", "b", "b", "", "a"]
    assert n_shared == 1
    with pytest.raises(InputError, match="line 2: the onset is 8 s, but the run lasts 6 s"):
        read_events(path, 3, tr=2, shift=2)


def test_hdf5_subsets_take_every_runs_own_rows_and_maps_find_their_mask(tmp_path):
    path = write_hdf5(tmp_path / "cleaned" / "a.h5", {"vtmaskdata": 27, "difumodata": 9})
    write_hdf5(path.with_name("b.h5"), {"L": N_VERTICES, "R": N_VERTICES}, n_runs=2)
    mask = tmp_path / "vtmasks" / "sub-1_mask4vt_space-MNI152NLin2009cAsym_res-3.nii.gz"
    save_image(mask, ROI)
    samples = samples_of(path, conditions=["face", "house"], block_means=True)
    assert samples.patterns[:, 0].tolist() == np.arange(1, 12).repeat(2).tolist()
    assert samples.run_names == tuple(map(str, range(1, 12)))
    np.testing.assert_array_equal(samples.geometry.voxels, np.argwhere(ROI))
    assert samples_of(path, space="atlas").patterns.shape == (66, 9)
    assert samples_of(path.parent, space="surface").patterns.shape == (12, 2 * N_VERTICES)
    save_image(mask, np.ones(SHAPE))
    with pytest.raises(InputError, match=r"210 voxels.*has 27"):
        samples_of(path)
    with pytest.raises(InputError, match="'shift' does not apply"):
        samples_of(path, shift=4)


def test_the_plain_layout_tests_its_split_or_its_runs(plain):
    samples = samples_of(plain, mask="v1")
    assert samples.patterns.shape == (60, 50)
    assert (cross_validate(samples).predictions >= 0).tolist() == [True] * 10 + [False] * 50
    table = plain / "sub-1" / "trials.csv"
    pd.read_csv(table).assign(run=np.arange(60) // 20).to_csv(table, index=False)
    assert len(samples_of(plain).tested) == 3


def test_coordinates_on_a_grid_become_a_volume(rng):
    coordinates = np.argwhere(ROI)[::-1] * [3, 3.5, 2] - 20.25
    volume = from_coordinates(coordinates)
    assert isinstance(volume, Volume)
    np.testing.assert_allclose(volume.coordinates, coordinates)
    assert isinstance(from_coordinates(coordinates + rng.random(coordinates.shape)), Points)


@pytest.mark.parametrize(
    "text",
    [
        "face 1\nrest 1.000e+00\ncat 2\n",
        "face,1\r\nrest,1\r\n\r\ncat,2.0",
        'Subject one\n\n"Labels"   "Chunks"\n face\t1\nrest  1\ncat 02\n\n',
        "My study\nRun;Note;Condition\n1;x;face\n;;\n1;y;rest\n2;z;cat\n",
        "\ufeff,label,run\n0,face,1\n1,rest,1\n2,cat,2\n",
    ],
)
def test_label_tables_as_people_save_them(tmp_path, text):
    (path := tmp_path / "labels.txt").write_bytes(text.encode())
    labels, runs = read_labels(path)
    assert (labels.tolist(), runs.tolist()) == (["face", "rest", "cat"], ["1", "1", "2"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("face 1\ncat\n", "line 2: the chunks is empty"),
        ("face 1\ncat #DIV/0!\n", "line 2: the run has no number"),
        ("labels\nface\n", "no column chunks"),
        ("kind block\nface 1\n", "neither a known header"),
        ("labels chunks\nred face 1\n", "line 2: 3 cells"),
    ],
)
def test_unclear_label_tables_are_refused(tmp_path, text, message):
    (path := tmp_path / "labels.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_labels(path)


@pytest.fixture(scope="module")
def victims(tmp_path_factory):
    """Files to damage, each with the data set that it belongs to."""
    root = tmp_path_factory.mktemp("fuzz")
    folder, bids = write_haxby(root / "haxby") / "subj1", write_bids(root / "bids", 2)
    for packed in folder.glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    runs = write_hdf5(root / "runs.h5", {"vtmaskdata": 3}, 2)
    in_bids = [bids / "task-view_bold.json", *sorted(bids.glob("*/func/*00_*"))]
    return [
        *((f, folder) for f in sorted(folder.iterdir())),
        *((f, bids) for f in in_bids),
        (runs, runs),
    ]


@pytest.mark.parametrize("number", range(7))
@given(st.lists(st.tuples(st.floats(0, 1), st.binary(min_size=1, max_size=4))), st.floats(0, 4))
def test_damaged_files_are_read_or_refused(victims, number, edits, kept):
    path, root = victims[number]
    original = path.read_bytes()
    content = bytearray(original)
    for place, patch in edits:
        start = int(place * (352 if path.suffix == ".nii" else len(content)))
        content[start : start + len(patch)] = patch
    path.write_bytes(content[: int(kept * len(content))])
    try:
        with contextlib.suppress(InputError):
            samples = samples_of(root)
            assert np.isfinite(samples.patterns).all()
            assert len(samples.conditions) >= len(CONDITIONS) - 1
    finally:
        path.write_bytes(original)
