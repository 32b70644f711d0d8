"""Every release of the lab's files, and what users of them have run into."""

import h5py
import hdf5storage
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, refused, reported, save
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from stand_ins import SimulatedStudy, add_voxel_keys, pack, write_h5

from voxelsight.core.data import open_dataset
from voxelsight.core.data.bdata import open_bdata
from voxelsight.core.data.stimulus_ids import stimulus_of
from voxelsight.core.data.summary import describe
from voxelsight.core.decoding import DecodingSettings
from voxelsight.core.errors import InputError
from voxelsight.core.pipeline.decodings import Decodings
from voxelsight.core.reconstruction import reconstruct_subject


@pytest.fixture(scope="module")
def study():
    return SimulatedStudy(n_train=20, n_others=60, n_units=30, layers=("cnn7", "cnn8", "gist"))


@pytest.fixture(scope="module")
def blocks(study):
    return study.trials(n_voxels=70, n_seen=4, n_imagined=2, noise=4)


def write_subject(path, blocks, write=write_h5, **options):
    matrix, keys = pack(blocks)
    write(path, matrix, add_voxel_keys(keys), **options)


@pytest.fixture
def folder(tmp_path, study, blocks):
    (tmp_path / "god").mkdir()
    write_h5(tmp_path / "god" / "ImageFeatures.h5", *study.features())
    write_subject(tmp_path / "god" / "Subject1.h5", blocks)
    return tmp_path / "god"


def matlab_variables(matrix, keys):
    names = np.array(list(keys), dtype=object)
    metadata = {"key": names, "description": names, "value": np.array(list(keys.values()))}
    return {"dataSet": matrix, "metaData": metadata}


def write_v5(path, matrix, keys):
    savemat(path, matlab_variables(matrix, keys), do_compression=True)


def write_v73(path, matrix, keys):
    hdf5storage.savemat(str(path), matlab_variables(matrix, keys), store_python_metadata=False)


def without(blocks, *keys):
    return {key: block for key, block in blocks.items() if key not in keys}


def decoded(folder, workspace, **settings):
    dataset = open_dataset(folder)
    return Decodings(dataset, workspace.store).run(
        dataset.subject_names[0], DecodingSettings(**settings)
    )


def test_every_real_id_becomes_its_file_name(shared_data):
    files = sorted((shared_data / "god-ids").glob("imageID_*.csv"))
    ids = pd.concat(pd.read_csv(file, header=None) for file in files)
    assert len(ids) == 1250
    assert [f"{stimulus_of(number)}.JPEG" for number in ids[0]] == list(ids[1])


def test_files_written_by_the_labs_library_match_the_plain_layout(shared_data):
    theirs = open_dataset(shared_data / "god-format").subject("Subject1")
    plain = open_dataset(shared_data / "objects").subject("sub-1")
    np.testing.assert_array_equal(theirs.responses, plain.responses)
    assert list(theirs.trials["category"]) == list(plain.trials["category"])
    np.testing.assert_array_equal(theirs.rois["LOC"], plain.rois["LOC"])
    assert open_bdata(shared_data / "god-format" / "sample_vmap.h5").vmaps["Label"][3] == "label-03"


def test_old_key_spellings_open(folder, tmp_path, study, workspace):
    expected = decoded(folder, workspace).scores()
    write_h5(folder / "ImageFeatures.h5", *study.features(), spelling=("dataSet", "metaData"))
    assert decoded(folder, workspace).scores() == expected


def test_a_file_without_metadata_says_what_it_holds(tmp_path):
    with h5py.File(tmp_path / "ImageFeatures.h5", "w") as file:
        file["weights"] = [1]
    assert "ImageFeatures.h5 has no 'metadata'; it holds weights" in refused("inspect", tmp_path)


@pytest.mark.parametrize(("write", "container"), [(write_v5, "v5"), (write_v73, "v7.3")])
def test_matlab_files_give_the_same_decoding(
    folder, tmp_path, study, blocks, workspace, write, container
):
    label = np.column_stack([blocks["stimulus_id"], np.arange(len(blocks["Run"]))])
    write_subject(
        tmp_path / "Subject1.mat", {"Label": label, **without(blocks, "stimulus_id")}, write
    )
    write(tmp_path / "ImageFeatures.mat", *study.features())
    dataset, expected = open_dataset(tmp_path), open_dataset(folder).subject("Subject1")
    assert container in dataset.layout
    assert dataset.subject("Subject1").digest == expected.digest
    np.testing.assert_array_equal(dataset.subject("Subject1").coordinates, expected.coordinates)
    assert decoded(tmp_path, workspace).scores() == decoded(folder, workspace).scores()


def test_whichever_release_is_there_is_taken_and_told_by_content(folder, blocks):
    expected = open_dataset(folder).subject("Subject1").digest
    write_subject(folder / "Subject1.mat", blocks, write_v5)
    (folder / "Subject2.mat").write_bytes((folder / "Subject1.h5").read_bytes())
    dataset = open_dataset(folder)
    assert [dataset.subject(name).digest for name in dataset.subject_names] == [expected] * 2
    assert "Subject1.mat" in dataset.notes[0]
    alone = open_dataset(folder / "Subject2.mat")
    assert (alone.subject_names, alone.feature_file.name) == (["Subject2"], "ImageFeatures.h5")


@pytest.mark.parametrize(
    "release", ["perceptionNaturalImage{}_original_VC", "ImageNet{}_fmriprep_volume_native"]
)
def test_split_files_join_into_one_subject(folder, tmp_path, blocks, release):
    for word, data_type in (("Training", 1), ("Test", 2)):
        part = {key: block[blocks["DataType"] == data_type] for key, block in blocks.items()}
        ids, numbers = np.unique(part["stimulus_id"], return_inverse=True)
        matrix, keys = pack(
            {"VoxelData": part["VoxelData"]}
            | ({"stimulus_name": numbers + 1} if "fmriprep" in release else {})
            | ({"Label": np.c_[numbers + 1, part["stimulus_id"]]} if "original" in release else {})
        )
        vmaps = {"stimulus_name": dict(enumerate(map(stimulus_of, ids), 1))}
        keys = add_voxel_keys(keys, ("V1", "hV4"))
        write_h5(
            tmp_path / f"sub-01_{release.format(word)}.h5",
            matrix,
            keys,
            vmaps=vmaps if "fmriprep" in release else None,
        )
    joined, whole = (
        open_dataset(tmp_path).subject("sub-01"),
        open_dataset(folder).subject("Subject1"),
    )
    for split in ("train", "test"):
        ours, theirs = joined.trials["split"] == split, whole.trials["split"] == split
        assert list(joined.trials["stimulus"][ours]) == list(whole.trials["stimulus"][theirs])
        np.testing.assert_array_equal(joined.responses[ours], whole.responses[theirs])
    assert len(joined.voxels(["V4"])) == 35


def test_split_files_with_different_voxels_are_refused(tmp_path, blocks):
    part = without(blocks, "DataType")
    write_subject(tmp_path / "Subject1_ImageNetTraining.h5", part)
    write_subject(
        tmp_path / "Subject1_ImageNetTest.h5", {**part, "VoxelData": part["VoxelData"][:, :60]}
    )
    with pytest.raises(InputError, match="different voxels"):
        open_dataset(tmp_path).subject("Subject1")


def test_the_join_ignores_indices_and_row_order(folder, study, blocks, workspace, rng):
    expected = decoded(folder, workspace).scores()
    wrong = {key: rng.permutation(len(blocks["Run"])) for key in ("image_index", "category_index")}
    write_subject(folder / "Subject1.h5", wrong | blocks)
    matrix, keys = study.features()
    write_h5(folder / "ImageFeatures.h5", rng.permutation(matrix), keys)
    assert decoded(folder, workspace).scores() == expected
    assert expected["n_way"]["2"] > 0.95


def test_stimuli_without_features_are_listed_and_the_rest_runs(folder, study, workspace):
    matrix, keys = study.features()
    first_test_mean = len(study.image_ids)
    write_h5(folder / "ImageFeatures.h5", np.delete(matrix, [0, first_test_mean], axis=0), keys)
    untrained, untested = stimulus_of(study.image_ids[0]), stimulus_of(study.test_ids[0])
    assert describe(open_dataset(folder))["stimuli_without_features"] == [untrained]
    decoding = decoded(folder, workspace)
    assert len(decoding.stimuli) == 49
    assert all(name in " ".join(decoding.info["notes"]) for name in (untrained, untested))


def test_feature_rows_are_explained_and_an_odd_count_is_flagged(folder):
    notes = " ".join(describe(open_dataset(folder))["notes"])
    assert "160 training images, 50 test images, 50 test-category means, 60 other" in notes
    assert "published feature file has 16,622 rows" in notes


def test_each_trial_names_its_picture(folder, blocks):
    trials = open_dataset(folder).subject("Subject1").trials
    is_seen = blocks["DataType"] < 3
    assert list(trials["stimulus"][is_seen]) == [
        stimulus_of(n) for n in blocks["stimulus_id"][is_seen]
    ]
    assert (trials["stimulus"] == trials["category"])[~is_seen].all()


def test_inspect_counts_voxels_without_label_columns_and_names_the_release(folder):
    facts = reported("inspect", folder)
    (subject,) = facts["subjects"]
    assert (subject["n_voxels"], subject["rois"]["V1"], subject["rois"]["VC"]) == (70, 10, 70)
    assert subject["splits"] == {"train": 160, "test": 200, "imagined": 100}
    assert facts["layout"] == "Kamitani lab files (HDF5)"


def test_with_some_images_missing_the_form_is_linked_and_the_rest_runs(folder, study, rng):
    for number in study.image_ids[:12]:
        save(folder / "images" / "training" / f"{stimulus_of(number)}.JPEG", blobs(rng))
    dataset = open_dataset(folder)
    facts = describe(dataset)
    assert len(facts["stimuli_without_picture"]) == 198
    assert any("forms.gle" in note for note in facts["notes"])
    assert len(reconstruct_subject(dataset.subject("Subject1"), dataset.stimuli)) == 50


def test_candidates_come_from_the_feature_file_and_are_counted(folder, workspace):
    decoding = decoded(folder, workspace)
    assert (
        decoding.info["notes"][0] == "The 110 candidates are category means from ImageFeatures.h5."
    )
    assert decoding.info["layers"] == ["cnn7", "cnn8"]


def test_imagined_trials_are_tested_by_category(folder, workspace):
    decoding = decoded(folder, workspace, imagined=True)
    assert decoding.stimuli == decoding.info["truths"]
    assert decoding.n_way(2).mean > 0.9


def test_float32_ids_are_refused(tmp_path, blocks):
    matrix, keys = pack(blocks)
    write_h5(tmp_path / "Subject1.h5", matrix.astype("f4"), add_voxel_keys(keys))
    with pytest.raises(InputError, match="float32"):
        open_dataset(tmp_path).subject("Subject1")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html>", "a web page"),
        (b"PK\x03\x04", "zip"),
        (b"1,2", "neither"),
    ],
)
def test_a_wrong_file_is_named_for_what_it_is(tmp_path, content, message):
    (tmp_path / "Subject1.h5").write_bytes(content)
    with pytest.raises(InputError, match=f"Subject1.h5 .*{message}.*Expected a Kamitani"):
        open_dataset(tmp_path)


def test_a_feature_file_alone_is_no_subject(folder):
    (folder / "Subject1.h5").unlink()
    with pytest.raises(InputError, match=r"no recordings \(ImageFeatures.h5 has the keys cnn7"):
        open_dataset(folder / "ImageFeatures.h5")


@pytest.mark.parametrize("write", [write_h5, write_v5, write_v73])
@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(share=st.floats(0.001, 0.99))
def test_a_file_cut_anywhere_gets_a_message(tmp_path, blocks, write, share):
    whole, cut = tmp_path / "whole.mat", tmp_path / "Subject1.mat"
    if not whole.exists():
        write_subject(whole, blocks, write)
    cut.write_bytes(whole.read_bytes()[: int(share * whole.stat().st_size)])
    with pytest.raises(InputError, match=r"Subject1\.mat is cut off"):
        open_dataset(cut).subject("Subject1")


def test_other_files_in_the_folder_do_not_hide_the_recordings(folder):
    (folder / "stimuli").mkdir()
    (folder / "notes.mat").write_text("not data")
    reported("decode", folder, "--out", folder / "categories.csv")
    dataset = open_dataset(folder)
    assert (dataset.subject_names, dataset.labels) == (["Subject1"], {})
    assert "notes.mat" in dataset.notes[0]
