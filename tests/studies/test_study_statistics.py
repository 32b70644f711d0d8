import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.metrics.agreement import AnnotationTask
from nltk.metrics.distance import interval_distance
from rater_coverage import SCENARIOS, Scenario, coverage
from scipy import stats

from voxelsight.studies.agreement import intraclass_correlations, krippendorff_alpha
from voxelsight.studies.design import Design
from voxelsight.studies.intervals import estimate_difference, estimate_mean, holm, picture_means
from voxelsight.studies.planning import ASSUMPTIONS, estimate_minutes, raters_needed


def tidy(table, version="A"):
    """From stimuli by raters, with NaN for a missing score."""
    stimulus, rater = np.indices(table.shape).reshape(2, -1)
    columns = {"stimulus": stimulus, "rater": rater, "version": version, "score": table.ravel()}
    return pd.DataFrame(columns).dropna()


def mean_squares(table):
    n, k = table.shape
    rows, columns = table.mean(axis=1), table.mean(axis=0)
    residuals = table - rows[:, None] - columns + table.mean()
    return k * rows.var(ddof=1), n * columns.var(ddof=1), (residuals**2).sum() / ((n - 1) * (k - 1))


def anova_interval(table):
    """The crossed random-effects ANOVA's, with Satterthwaite's degrees of freedom."""
    (n, k), (rows, columns, error) = table.shape, mean_squares(table)
    total = rows + columns - error
    df = total**2 / (rows**2 / (n - 1) + columns**2 / (k - 1) + error**2 / ((n - 1) * (k - 1)))
    return stats.t(df, table.mean(), np.sqrt(total / table.size))


def iccs(scores):
    return intraclass_correlations(scores["stimulus"], scores["rater"], scores["score"])


@pytest.fixture
def videos(shared_data):
    return pd.read_csv(shared_data / "ratings" / "nflx_public.csv").filter(like="rater").to_numpy()


def test_iccs_are_shrout_and_fleiss_published_ones(shared_data):
    table = pd.read_csv(shared_data / "ratings" / "shrout_fleiss_1979.csv", index_col=0)
    found = list(iccs(tidy(table.to_numpy(float))).values())
    assert found == pytest.approx([0.166, 0.290, 0.715, 0.443, 0.620, 0.909], abs=5e-4)


def test_icc_of_real_ratings_is_the_anovas_and_survives_missing_ones(videos, rng):
    (n, k), (rows, columns, error) = videos.shape, mean_squares(videos)
    expected = (rows - error) / (rows + (k - 1) * error + k * (columns - error) / n)
    assert iccs(tidy(videos))["ICC(2,1)"] == pytest.approx(expected)
    thinned = [iccs(tidy(videos).sample(frac=0.5, random_state=rng))["ICC(2,1)"] for _ in range(40)]
    assert np.mean(thinned) == pytest.approx(expected, abs=0.01)


def test_alpha_of_real_ratings_with_gaps_is_nltks(videos, rng):
    scores = tidy(videos).sample(frac=0.15, random_state=rng)
    triples = scores[["rater", "stimulus", "score"]].itertuples(index=False)
    expected = AnnotationTask(list(triples), interval_distance).alpha()
    assert (scores["stimulus"].value_counts() == 1).any()
    assert krippendorff_alpha(scores["stimulus"], scores["score"]) == pytest.approx(expected)


def test_mean_and_paired_test_of_real_ratings_are_the_anovas(videos):
    mean = estimate_mean(tidy(videos), "A", 10, is_share=False)
    assert (mean.low, mean.high) == pytest.approx(anova_interval(videos).interval(0.95))

    first, second = videos[0:78:2], videos[1:78:2]
    difference = estimate_difference(pd.concat([tidy(first), tidy(second, "B")]), "B", "A")
    reference = anova_interval(second - first)
    assert (difference.low, difference.high) == pytest.approx(reference.interval(0.95))
    assert difference.p_value == pytest.approx(2 * min(reference.cdf(0), reference.sf(0)))


def test_picture_intervals_are_scipys(videos):
    rated = picture_means(tidy(videos[:1]), 10, is_share=False).iloc[0]
    assert (rated.low, rated.high) == pytest.approx(
        stats.ttest_1samp(videos[0], 0).confidence_interval()
    )
    named = picture_means(tidy(1.0 * (videos > 3)), 1, is_share=True)
    for row, right in zip(named.itertuples(), (videos > 3).sum(axis=1), strict=True):
        wilson = stats.binomtest(right, 26).proportion_ci(method="wilson")
        assert (row.low, row.high) == pytest.approx(wilson)


@pytest.mark.parametrize("name", ["Similarity, 30% drop out", "Naming, 20 raters"])
def test_intervals_cover_the_truth_of_simulated_raters(name):
    assert all(0.93 <= share <= 0.97 for share in coverage(SCENARIOS[name], 1_000))


@given(seed=st.integers(0, 10**6), n_raters=st.integers(1, 6), is_share=st.booleans())
def test_estimates_are_ordered_antisymmetric_and_blind_to_row_order(seed, n_raters, is_share):
    rng, top = np.random.default_rng(seed), 1 if is_share else 10
    scenario = Scenario((0.5, 2), (1, 1, 1, 1), 1 - is_share, n_raters, 5, seed % 2, 0.3)
    scores = scenario.draw(rng)
    mean = estimate_mean(scores, "first", top, is_share)
    if mean and mean.low is not None:
        assert 0 <= mean.low <= mean.mean <= mean.high <= top
    forth = estimate_difference(scores, "second", "first")
    back = estimate_difference(scores.sample(frac=1, random_state=rng), "first", "second")
    assert (forth is None) == (back is None)
    if forth:
        assert (forth.mean, forth.p_value) == pytest.approx((-back.mean, back.p_value))


def test_a_stimulus_weighs_the_same_however_many_rated_it():
    scores = tidy(np.array([[10, 10, 10], [0, np.nan, np.nan]]))
    assert estimate_mean(scores, "A", 10, is_share=False).mean == 5


def test_too_little_gives_no_interval_and_no_agreement():
    alone, unanimous = tidy(np.arange(5.0)[:, None]), tidy(np.zeros((20, 3)))
    assert estimate_mean(alone, "A", 10, is_share=False).low is None
    assert estimate_mean(unanimous, "A", 10, is_share=False).low is None
    never_named = estimate_mean(unanimous, "A", 1, is_share=True)
    assert never_named.high == pytest.approx(
        stats.binomtest(0, 20).proportion_ci(method="wilson").high
    )
    for scores in (alone, unanimous):
        assert set(iccs(scores).values()) == {None}
        assert krippendorff_alpha(scores["stimulus"], scores["score"]) is None


def test_holm_steps_down():
    assert holm([0.04, 0.01, None, 0.03]) == pytest.approx([0.09, 0.04, None, 0.09])
    assert holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize("task", ["naming", "similarity"])
def test_the_raters_needed_give_the_promised_power(task, rng):
    assumed = ASSUMPTIONS[task]
    n_raters = raters_needed(Design(title="t", tasks=(task,)), task, 50, 2, assumed)
    stimulus, rater = np.indices((50, n_raters))
    hits = []
    for _ in range(400):
        gain = rng.normal(assumed.difference, assumed.stimulus_sd, (50, 1))
        gain = gain + rng.normal(0, assumed.rater_sd, n_raters)
        tables = [rng.normal(sign * gain / 2, assumed.answer_sd) for sign in (-1, 1)]
        for side, table in enumerate(tables if task == "naming" else []):
            table[(stimulus + rater) % 2 == side] = np.nan
        scores = pd.concat([tidy(tables[0]), tidy(tables[1], "B")], ignore_index=True)
        hits.append(estimate_difference(scores, "B", "A").p_value < 0.05)
    assert 0.76 <= np.mean(hits) <= 0.88


def test_few_stimuli_cannot_be_made_up_for_with_raters():
    assert raters_needed(Design(title="t"), "similarity", 8, 2, ASSUMPTIONS["similarity"]) is None


def test_duration_adds_up_trials_and_pauses():
    # Consent 60 s; 100 names at 6 s and 50 ratings at 7 s; two sets of instructions at 20 s.
    assert estimate_minutes(Design.paper(title="t"), 50, 2) == 18
