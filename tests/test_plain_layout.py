import numpy as np
import pandas as pd
import pytest

from voxelsight.core.data import Subject, open_dataset, summary
from voxelsight.core.errors import InputError


def rewrite(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


def test_the_plain_layout_opens(plain):
    subject = open_dataset(plain).subject("SUB-1")
    assert subject.responses.shape == (60, 80)
    assert {roi: len(voxels) for roi, voxels in subject.rois.items()} == {"V1": 50, "LOC": 30}
    assert subject.categories["Item00"] == "n02084071"
    assert subject.test_stimuli == [f"Item0{number}" for number in range(10)]
    assert any("hammer = n03481172" in note for note in subject.notes)


def test_files_as_a_spreadsheet_saves_them_give_the_same_subject(plain):
    clean, folder = open_dataset(plain).subject("sub-1"), plain / "sub-1"
    trials = pd.read_csv(folder / "trials.csv")
    trials = (
        trials.assign(stimulus=trials["stimulus"] + ".png").map(str.upper).rename(columns=str.title)
    )
    (folder / "trials.csv").unlink()
    (folder / "Trials.CSV").write_text("Session one\n\n" + trials.to_csv(sep=";"))
    pd.read_csv(folder / "voxels.csv").to_csv(folder / "voxels.csv", sep=";", decimal=",")
    pd.DataFrame(np.load(folder / "responses.npy")).to_csv(folder / "responses.csv")
    (folder / "responses.npy").unlink()
    messy = open_dataset(plain).subject("sub-1")
    assert messy is not clean
    assert messy.digest == clean.digest
    np.testing.assert_array_equal(messy.coordinates, clean.coordinates)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("trials.csv", "dog", "dgo", r"trials\.csv, line 2: 'dgo' is not a noun"),
        ("trials.csv", "test", "tset", "line 2: the split is 'tset'"),
        ("trials.csv", "train", "3", "mixed with fold numbers"),
        ("trials.csv", "Item01", "Item00", "line 3: 'Item00' has another category"),
        ("trials.csv", "Item01,cat,test\n", "", r"shape \(60, 80\), but trials.csv lists 59"),
        ("trials.csv", "Item01", "..", "cannot name a picture"),
        ("voxels.csv", "x,y,z", "x,y,w", "only x and y"),
    ],
)
def test_a_fault_in_a_table_is_named(plain, file, old, new, message):
    rewrite(plain / "sub-1" / file, old, new)
    with pytest.raises(InputError, match=message):
        open_dataset(plain).subject("sub-1")


@pytest.mark.parametrize(
    ("responses", "message"),
    [
        (np.zeros((80, 60)), "Transpose it"),
        (np.full((60, 80), np.nan), "missing or infinite"),
        (np.full((60, 80), None), "not a NumPy array of numbers"),
        (np.zeros((60, 81)), "lists 80 voxels, but the responses have 81"),
    ],
)
def test_bad_responses_are_named(plain, responses, message):
    np.save(plain / "sub-1" / "responses.npy", responses)
    with pytest.raises(InputError, match=message):
        open_dataset(plain).subject("sub-1")


def test_a_wrong_folder_says_what_was_expected(plain):
    for path, message in [
        ("sub-1", "folder above"),
        ("stimuli", "not a data set"),
        ("no", "not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            open_dataset(plain / path)


def test_every_numbered_fold_is_tested_once_and_never_trained_on():
    splits = ["train", *("1", "2", "10") * 3]
    trials = pd.DataFrame({"stimulus": list("abcdefghij"), "category": "c", "split": splits})
    folds = Subject("s", np.zeros((10, 2)), trials).folds()
    assert [fold.test.tolist() for fold in folds] == [[1, 4, 7], [2, 5, 8], [3, 6, 9]]
    assert all(sorted([*fold.train, *fold.test]) == list(range(10)) for fold in folds)


def test_reliability_is_the_correlation_of_odd_and_even_repeats(rng):
    responses = rng.standard_normal((40, 3)) + np.tile(rng.standard_normal((10, 3)), (4, 1))
    trials = pd.DataFrame({"stimulus": list("abcdefghij") * 4, "category": "c", "split": "test"})
    by_repeat = responses.reshape(4, 10, 3)
    even, odd = by_repeat[::2].mean(axis=0), by_repeat[1::2].mean(axis=0)
    expected = [np.corrcoef(even[:, voxel], odd[:, voxel])[0, 1] for voxel in range(3)]
    np.testing.assert_allclose(summary.reliability(Subject("s", responses, trials)), expected)
