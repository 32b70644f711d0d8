"""Epochs as people save them: the same result, or a message that names the cause."""

import contextlib
import io
import zipfile

import hdf5storage
import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from meg_files import NAMES, eeg, save
from scipy.io import savemat

from voxelsight.core.errors import InputError
from voxelsight.core.meg import Cohort, MegSettings, Recording, decode, open_cohort
from voxelsight.core.meg.overview import overview
from voxelsight.core.meg.preparation import prepare

CLEAN = eeg()


def decoded(path, **settings):
    return decode(open_cohort(path), MegSettings("logistic", **settings))


def as_mne(fields, events=("house", "face")):
    info = mne.create_info([*NAMES, "EOG"], fields["sfreq"], ["eeg"] * len(NAMES) + ["eog"])
    signals = np.concatenate([fields["X"], fields["X"][:, :1] * 50], axis=1) * 1e-6
    table = np.column_stack([np.arange(len(signals)) * 100, 0 * fields["y"], fields["y"] + 1])
    codes = {event: code for code, event in enumerate(events, 1)}
    runs = pd.DataFrame({"Run": fields["run"]})
    return mne.EpochsArray(signals, info, table, fields["tmin"], codes, metadata=runs, verbose=0)


def matlab(fields):
    return fields | {"ch_names": np.array(NAMES, object), "y": fields["y"][:, None] * 1.0}


WRITERS = {
    "upper-case keys": lambda at: save(at / "s.npz", {k.upper(): v for k, v in CLEAN.items()}),
    "other keys": lambda at: save(
        at / "s.npz",
        {"data": CLEAN["X"], "labels": CLEAN["y"], "runs": CLEAN["run"]},
        times=np.arange(-10, 50) / 100,
    ),
    "1 and 2": lambda at: save(at / "s.npz", CLEAN, y=CLEAN["y"] + 1.0),
    "-1 and 1": lambda at: save(at / "s.npz", CLEAN, y=2 * CLEAN["y"] - 1),
    "booleans": lambda at: save(at / "s.npz", CLEAN, y=CLEAN["y"] == 1),
    "names": lambda at: save(at / "s.npz", CLEAN, y=np.array(["House ", "face"])[CLEAN["y"]]),
    "volts": lambda at: save(at / "s.npz", CLEAN, X=CLEAN["X"] * np.float64(1e-6)),
    "MATLAB v5": lambda at: savemat(at / "s.mat", matlab(CLEAN), do_compression=True),
    "MATLAB v7.3": lambda at: hdf5storage.savemat(
        str(at / "s.mat"), matlab(CLEAN), store_python_metadata=False
    ),
    "MNE": lambda at: as_mne(CLEAN).save(at / "s-epo.fif.gz", verbose=0),
    "in subfolders": lambda at: save(at / "sub-1" / "eeg" / "s.npz", CLEAN),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_other_ways_to_save_give_the_same_result(writer, tmp_path):
    expected = decoded(save(tmp_path / "clean.npz", CLEAN), reject=33)
    folder = tmp_path / "data"
    folder.mkdir()
    WRITERS[writer](folder)
    for stray in ("._s.npz", "notes.txt", "s_raw.fif"):
        (folder / stray).write_text("stray")
    found = decoded(folder, reject=33)
    assert 30 < found.info["n_trials"] == expected.info["n_trials"] < 60
    assert found.accuracy == expected.accuracy
    np.testing.assert_allclose(*(abs(one.arrays["score"]) for one in (found, expected)), atol=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": CLEAN["X"][0]}, r"shape \(5, 60\). Save it as \(trials"),
        ({"X": CLEAN["X"].transpose(1, 2, 0)}, "X has 60 channels"),
        ({"X": None}, "has no X; it holds y"),
        ({"X": CLEAN["X"] * 1j}, "complex"),
        ({"X": CLEAN["X"] * np.nan}, "every channel is flat or NaN"),
        ({"y": CLEAN["y"][1:]}, "one value a trial"),
        ({"y": None}, "no labels"),
        ({"y": CLEAN["y"] * 0}, "labels in this data set are 0"),
        ({"y": np.arange(60) % 3}, "--classes 0 1"),
        ({"y": np.where(np.arange(60) == 6, np.nan, CLEAN["y"])}, "no value at position 7"),
        ({"sfreq": None}, "needs 'sfreq'"),
        ({"tmin": -100}, "times in seconds"),
        ({"tmin": 5}, "runs from 5 to 5.59 s"),
        ({"ch_names": np.array(NAMES, object)}, "Python objects"),
        ({"run": CLEAN["y"]}, "under 3 trials of a class"),
    ],
)
def test_faults_are_named_with_the_file(changes, message, tmp_path):
    with pytest.raises(InputError, match=rf"bad\.npz.*{message}"):
        decoded(save(tmp_path / "bad.npz", CLEAN, **changes))


def test_an_oversized_file_is_refused_from_its_header(tmp_path):
    header = io.BytesIO()
    described = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 306, 375)}
    np.lib.format.write_array_header_1_0(header, described)
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    with pytest.raises(InputError, match="beyond the limit"):
        open_cohort(tmp_path)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("copy of a", CLEAN, "hold the same trials"),
        ("b", {"y": CLEAN["y"] + 1}, "Code the two classes alike"),
        ("b", {"ch_names": None}, "cannot be matched"),
        ("b", {"ch_names": list("vwxyz")}, "no MEG or EEG channel that every"),
        ("sub-1_run-2", {}, "named as the same person"),
    ],
)
def test_subjects_that_do_not_go_together_are_refused(name, changes, message, tmp_path):
    save(tmp_path / "sub-1_run-1.npz", CLEAN)
    save(tmp_path / f"{name}.npz", eeg(1), **changes)
    with pytest.raises(InputError, match=message):
        decoded(tmp_path, evaluation="across")


def test_unlike_subjects_are_matched_and_every_repair_is_named(tmp_path):
    faulty, fast = eeg(1, effect=30), eeg(2, sfreq=250, effect=30)
    faulty["X"][:, 0] = 7
    faulty["X"][::2, 1, 5] = np.nan
    faulty["X"][3, 2, 9], faulty["X"][5, 2, 9] = np.inf, -9e12
    faulty["X"][8] = faulty["X"][7]
    save(tmp_path / "a.npz", eeg(0, effect=30))
    save(tmp_path / "b.npz", faulty)
    save(
        tmp_path / "c.npz",
        fast,
        X=fast["X"][:, 3::-1] * 1e-6,
        ch_names=["tp10", "af8", "af7", "tp9"],
    )
    savemat(tmp_path / "sensors.mat", {"pos": np.ones((5, 3))})
    found = decode(open_cohort(tmp_path), MegSettings(evaluation="across", adapt=False))
    assert [subject["n_trials"] for subject in found.info["subjects"]] == [60, 57, 60]
    assert min(subject["auc"] for subject in found.info["subjects"]) > 0.95
    notes = " ".join(found.info["notes"])
    for named in (
        "flat: TP9",
        "NaN in many trials: AF7",
        "dropped 2 of 60 trials that are flat, NaN or off the scale",
        "1 of 60 trials that repeat",
        "in every subject: Oz",
        "(100, 250 Hz)",
        "divided by 1e-06",
        "sensors.mat",
    ):
        assert named in notes


def test_mne_tags_choose_classes_and_bad_channels_are_unused(tmp_path):
    fields = CLEAN | {"y": np.arange(60) % 4}
    epochs = as_mne(fields, ("face/famous", "face/new", "scrambled", "button"))
    epochs.info["bads"] = ["AF8"]
    epochs.set_montage(mne.channels.make_standard_montage("easycap-M1"))
    epochs.save(tmp_path / "s_epo.fif", verbose=0)
    cohort, settings = open_cohort(tmp_path), MegSettings(classes=("scrambled", "Face"))
    (subject,) = prepare(cohort, settings, recentre=False).subjects
    assert np.bincount(subject.trials.labels).tolist() == [15, 30]
    assert subject.trials.signals.any(axis=(0, 2)).tolist() == [True, True, False, True, True]
    places = dict(zip(NAMES, overview(cohort, settings).arrays["positions"], strict=True))
    assert places["TP9"][0] < 0 < places["TP10"][0]
    assert places["Oz"][1] < 0 < places["AF7"][1]


def test_one_file_can_hold_several_subjects(tmp_path):
    save(tmp_path / "all.npz", CLEAN, run=None, subject=np.repeat([10, 2, 1], 20))
    found = decoded(tmp_path)
    assert found.info["evaluation"] == "leave-one-subject-out"
    assert [one["name"] for one in found.info["subjects"]] == [f"subject {n}" for n in (1, 2, 10)]
    assert found.arrays["label"][:20].tolist() == CLEAN["y"][40:].tolist()


def test_the_callers_arrays_are_left_alone():
    signals = CLEAN["X"].copy()
    signals[:, 0] = 3
    before = signals.copy()
    recording = Recording.from_arrays("s", signals, CLEAN["y"], 100, -0.1)
    assert "5 consecutive folds" in decode(Cohort([recording])).info["evaluation"]
    np.testing.assert_array_equal(signals, before)


@pytest.fixture(scope="module")
def sound_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    for writer in ("1 and 2", "MATLAB v5", "MATLAB v7.3"):
        (folder / writer).mkdir()
        WRITERS[writer](folder / writer)
    (folder / "MNE").mkdir()
    as_mne(CLEAN).save(folder / "MNE" / "s-epo.fif", verbose=0)
    return {path: path.read_bytes() for path in sorted(folder.glob("*/*"))}


@pytest.mark.parametrize("number", range(4))
@given(st.floats(0, 0.999), st.none() | st.binary(min_size=1, max_size=4))
def test_damage_gives_a_message_or_finite_signals(sound_files, number, share, patch):
    path, content = list(sound_files.items())[number]
    at = int(len(content) * share**3)
    path.write_bytes(content[:at] + (patch + content[at + len(patch) :] if patch else b""))
    with contextlib.suppress(InputError):
        (subject,) = prepare(open_cohort(path), MegSettings(), recentre=False).subjects
        assert np.isfinite(subject.trials.signals).all()


def test_a_decmeg_file_gets_its_class_names_sensor_types_and_positions(tmp_path, rng):
    signals = rng.standard_normal((4, 306, 375), np.float32) * 1e-13
    fields = {"X": signals, "y": [[1], [0], [1], [0]], "sfreq": 250.0, "tmin": -0.5, "tmax": 1.0}
    savemat(tmp_path / "train_subject01.mat", fields)
    found = overview(open_cohort(tmp_path))
    assert found.info["classes"] == ["scrambled", "face"]
    assert found.info["channel_kinds"][:3] == ["grad", "grad", "mag"]
    left_front = found.arrays["positions"][:3]  # the site of MEG 0111
    assert (left_front == left_front[0]).all()
    assert left_front[0, 0] < 0 < left_front[0, 1]
