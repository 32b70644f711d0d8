from dataclasses import replace

import numpy as np
import pytest
from references import per_unit_loop, scikit_learn
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from stand_ins import SimulatedStudy

from voxelsight.core.data import open_dataset
from voxelsight.core.decoding import (
    DECODERS,
    CategoryDecoder,
    DecodingSettings,
    FeatureDecoder,
    combine_subjects,
    decode_subject,
)
from voxelsight.core.decoding.projection import Projection
from voxelsight.core.errors import InputError
from voxelsight.core.features import FeatureSpace, feature_source
from voxelsight.core.pipeline import Sweep
from voxelsight.core.pipeline.decodings import Decodings


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    study = SimulatedStudy(n_train=40, n_others=150, n_units=24, layers=("cnn7", "cnn8"))
    study.write(folder, ["Subject1", "Subject2"], n_voxels=140, n_seen=6, n_imagined=0, noise=20)
    return open_dataset(folder)


@pytest.fixture(scope="module")
def subject(dataset):
    return dataset.subject("Subject1")


@pytest.fixture(scope="module")
def bank(dataset):
    return feature_source(dataset, None, None).load(["cnn7", "cnn8"])


def test_the_paper_preset_is_the_papers_recipe(dataset, subject, bank, workspace):
    decoding = Decodings(dataset, workspace.store).run(
        "Subject1", DecodingSettings(preset="paper", n_voxels=50)
    )
    (fold,), stimuli = subject.folds(), subject.trials["stimulus"].to_numpy()
    features = bank.stimuli.narrowed(["cnn8"]).of(stimuli[fold.train]).values.astype(float)
    responses = subject.responses.astype(float)
    per_trial = per_unit_loop(
        responses[fold.train], features, responses[fold.test], 50, scikit_learn()
    )
    averaged = [per_trial[stimuli[fold.test] == name].mean(axis=0) for name in decoding.stimuli]
    expected = np.corrcoef(averaged, bank.category_means.narrowed(["cnn8"]).values)[:50, 50:]
    np.testing.assert_allclose(decoding.arrays["similarity"], expected, atol=1e-4)
    hits = []
    for stimulus, truth in zip(decoding.stimuli, decoding.info["truths"], strict=True):
        ranked = [candidate.wnid for candidate in decoding.ranked(stimulus, 99)]
        assert len(set(ranked)) == 30 and truth in ranked
        hits.append(ranked[0] == truth)
    assert decoding.among_30().mean == np.mean(hits)
    assert "30 candidates, which include the true one" in decoding.info["description"]


@pytest.mark.parametrize(("rois", "n_voxels"), [((), 500), (("V1",), 500), (("VC",), 1000)])
def test_the_paper_preset_selects_the_labs_number_of_voxels(rois, n_voxels):
    resolved = DecodingSettings(preset="paper", rois=rois).resolved()
    assert (resolved.method, resolved.n_voxels) == ("lr", n_voxels)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"method": "lr", "n_voxels": 30},
        {"method": "ridge", "n_voxels": 30},
        {"preset": "paper", "n_voxels": 30},
    ],
)
def test_shuffled_labels_score_at_chance(subject, bank, settings):
    def score(responses):
        shuffled = replace(subject, responses=responses)
        decoding = decode_subject(shuffled, bank, DecodingSettings(**settings), scores_only=True)
        return decoding.n_way(2).mean, decoding.n_way(30).mean

    assert score(subject.responses)[0] > 0.8
    scores = [
        score(np.random.default_rng(seed).permutation(subject.responses)) for seed in range(12)
    ]
    two_way, thirty_way = np.mean(scores, axis=0)
    # Uncentred, every shuffle predicts much the same vector, so shuffles do not average out.
    assert two_way == pytest.approx(1 / 2, abs=0.08 if "preset" in settings else 0.04)
    assert thirty_way == pytest.approx(1 / 30, abs=0.02)


def test_nothing_about_one_test_stimulus_reaches_anothers_result(subject, bank, rng):
    before = decode_subject(subject, bank)
    is_other = subject.trials["stimulus"].isin(before.stimuli[1:]).to_numpy()
    responses, trials = subject.responses.copy(), subject.trials.copy()
    responses[is_other] = 99 * rng.standard_normal(responses[is_other].shape)
    trials.loc[trials["split"] == "test", "category"] = before.info["truths"][7]
    blanked = bank.stimuli.values * ~np.isin(bank.stimuli.names, before.stimuli)[:, None]
    blind_bank = replace(bank, stimuli=replace(bank.stimuli, values=blanked))
    after = decode_subject(replace(subject, responses=responses, trials=trials), blind_bank)
    assert after.ranked(before.stimuli[0]) == before.ranked(before.stimuli[0])


def test_averaging_more_trials_helps_and_single_trials_all_count(subject, bank):
    curve = decode_subject(subject, bank).arrays["curve"]
    single = decode_subject(subject, bank, DecodingSettings(n_averaged=1))
    assert curve[:, 0].tolist() == [1, 2, 3, 5, 6]
    assert curve[-1, 1] > curve[0, 1] + 0.03
    assert len(single.ranks.beaten) == 300
    assert single.n_way(2).mean == pytest.approx(curve[0, 1], abs=0.02)
    with pytest.raises(InputError, match="has only 6"):
        decode_subject(subject, bank, DecodingSettings(n_averaged=7))


def test_confidence_is_close_to_the_chance_of_being_right(subject, bank, rng):
    def confidence_and_accuracy(responses):
        decoding = decode_subject(
            replace(subject, responses=responses), bank, DecodingSettings(n_averaged=1)
        )
        confidences = [decoding.ranked(name, 1)[0].confidence for name in decoding.stimuli]
        return np.mean(confidences), decoding.open_set().mean

    confidence, accuracy = confidence_and_accuracy(subject.responses)
    assert accuracy > 0.05
    assert confidence == pytest.approx(accuracy, abs=0.04)
    assert confidence_and_accuracy(rng.permutation(subject.responses))[0] < 0.02


def test_the_projection_is_pearson_correlation_of_projected_features(rng):
    train, others = rng.standard_normal((2, 30, 50))
    origin, weights = train.mean(axis=0), rng.uniform(1, 2, 50)
    projection = Projection.fit((train - origin) * weights, origin, weights)
    weighted = [(part - origin) * weights for part in (train, others)]
    weighted = [part - part.mean(axis=1, keepdims=True) for part in weighted]
    pca = PCA(len(projection.axes)).fit(weighted[0])
    assert pca.explained_variance_ratio_[:-1].sum() < 0.9 <= pca.explained_variance_ratio_.sum()
    expected = np.corrcoef(pca.inverse_transform(pca.transform(weighted[1])))
    np.testing.assert_allclose(
        projection.correlate(projection(others), others), expected, atol=1e-5
    )


def test_a_decoder_refuses_features_of_another_network(subject, bank):
    (fold,) = subject.folds()
    features = bank.stimuli.of(list(subject.trials["stimulus"][fold.train]))
    decoder = CategoryDecoder(FeatureDecoder()).fit(subject.responses[fold.train], features)
    foreign = replace(bank.category_means, space=FeatureSpace("vgg16", features.space.layers))
    with pytest.raises(InputError, match=r"trained on ImageFeatures\.h5.*these features are vgg16"):
        decoder.similarity(decoder.predict(subject.responses[:1]), foreign)


def test_pooling_subjects_beats_each_alone(dataset, bank):
    alone = [decode_subject(dataset.subject(name), bank) for name in dataset.subject_names]
    assert combine_subjects(alone).n_way(30).mean > max(one.n_way(30).mean for one in alone)


def test_any_regressor_can_be_registered(subject, bank, monkeypatch):
    monkeypatch.setattr(DECODERS, "_factories", dict(DECODERS._factories))
    DECODERS.register("mine", lambda settings: Ridge(1e5))
    decoding = decode_subject(subject, bank, DecodingSettings(method="mine"))
    assert decoding.n_way(2).mean > 0.8
    assert decoding.info["description"].startswith("mine on 140")


def test_a_stopped_sweep_goes_on_where_it_was(dataset, workspace):
    sweep = Sweep(
        subjects=("Subject1",), rois=("V1", ""), layers=("cnn7",), methods=("lr", "ridge")
    )
    decodings = Decodings(dataset, workspace.store)

    def stop_at_the_third(share, step):
        if "(2 of" in step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        decodings.run_sweep(sweep, stop_at_the_third)
    assert len(decodings.sweep_table(sweep)) == 2
    steps = set()
    table = decodings.run_sweep(sweep, lambda share, step: steps.add(step))
    assert max(s for s in steps if "parts" in s) == "Decoding cnn7 (2 of 2 parts)"
    alone = decodings.run("Subject1", DecodingSettings(rois=("V1",), layers=("cnn7",), method="lr"))
    assert table["2way"][0] == pytest.approx(alone.n_way(2).mean)
