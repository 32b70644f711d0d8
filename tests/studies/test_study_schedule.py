from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from voxelsight.core.errors import InputError
from voxelsight.studies.design import TASKS, Design
from voxelsight.studies.drawings import SHAPES, WORDS
from voxelsight.studies.material import Category, Material, Stimulus, Version
from voxelsight.studies.schedule import Schedule, count_trials


def schedule(n_stimuli=12, n_versions=2, n_categories=None, make=Design, **settings):
    """Pictures stand as readable names in place of digests."""
    names = [f"s{number}" for number in range(n_stimuli)]
    kinds = {name: f"c{at % (n_categories or n_stimuli)}" for at, name in enumerate(names)}
    versions = {
        version: Version(
            origin="",
            pictures={name: f"{version}/{name}" for name in names},
            decoded_correctly={},
            metrics={},
        )
        for version in "ABCD"[:n_versions]
    }
    material = Material(
        stimuli={n: Stimulus(picture=f"original/{n}", category=kinds[n]) for n in names},
        categories={kind: Category(name=kind, overlaps={kind}) for kind in kinds.values()},
        versions=versions,
        shapes={name: f"shape/{name}" for name in SHAPES},
        blurred_shapes={name: f"blurred/{name}" for name in SHAPES},
        words={word: f"word/{word}" for word in WORDS},
        side=32,
        simulated=True,
        notes=(),
    )
    return Schedule(make(**({"title": "t", "tasks": TASKS} | settings)), material)


def of_task(trials, task, role="test"):
    return [trial for trial in trials if (trial.task, trial.role) == (task, role)]


def spread(counts):
    return max(counts) - min(counts)


sizes = {"n_stimuli": st.integers(4, 25), "n_versions": st.integers(1, 4)}


@given(**sizes, per_rater=st.none() | st.integers(2, 9), seed=st.integers(0, 99))
def test_one_rater_from_each_group_sees_every_picture_equally_on_each_side(
    n_stimuli, n_versions, per_rater, seed
):
    dealer = schedule(n_stimuli, n_versions, stimuli_per_rater=per_rater, seed=seed)
    raters = [dealer.trials(group, group + 1) for group in range(dealer.n_groups)]
    for task, position in [
        ("naming", 0),
        ("identification", 0),
        ("similarity", 1),
        ("similarity", -1),
    ]:
        seen = Counter(t.pictures[position] for trials in raters for t in of_task(trials, task))
        assert len(seen) == n_stimuli * n_versions
        assert spread(seen.values()) == 0


@given(**sizes, number=st.integers(1, 50))
def test_a_rater_meets_each_stimulus_once_a_task_in_balanced_versions(
    n_stimuli, n_versions, number
):
    dealer = schedule(n_stimuli, n_versions)
    trials = dealer.trials(number % dealer.n_groups, number)
    for task in TASKS:
        tests = of_task(trials, task)
        assert len(tests) == len({trial.stimulus for trial in tests}) == n_stimuli
        assert spread(Counter(trial.version for trial in tests).values()) <= 1
        design = Design(title="t", tasks=TASKS)
        dealt = sum(trial.task == task for trial in trials)
        assert dealt == count_trials(design, task, n_stimuli, n_versions)


@given(stop=st.integers(1, 40), number=st.integers(1, 50))
def test_sides_stay_balanced_for_a_rater_who_stops_early(stop, number):
    left = Counter(t.version for t in of_task(schedule(40).trials(0, number), "similarity")[:stop])
    assert abs(left["A"] - left["B"]) <= 2


def test_naming_comes_first_and_shows_no_original():
    trials = schedule(tasks=("similarity", "naming"), n_catch=10, n_practice=10).trials(0, 1)
    tasks = [trial.task for trial in trials]
    assert tasks == ["naming"] * 32 + ["similarity"] * 32
    assert not any("original" in picture for trial in trials[:32] for picture in trial.pictures)
    assert {trial.role for trial in trials[:10]} == {"practice"}


def test_order_follows_the_seed_and_the_rater():
    assert schedule().trials(0, 1) == schedule().trials(0, 1)
    assert schedule().trials(0, 1) != schedule().trials(0, 2)
    assert schedule().trials(0, 1) != schedule(seed=1).trials(0, 1)


def test_the_papers_protocol_is_the_same_for_everyone():
    dealer = schedule(3, make=Design.paper, tasks=("naming", "similarity"))
    assert dealer.trials(0, 1) == dealer.trials(0, 2)
    assert [trial.pictures for trial in dealer.trials(0, 1)] == [
        *([f"{version}/s{n}"] for version in "AB" for n in range(3)),
        *([f"original/s{n}", f"A/s{n}", f"B/s{n}"] for n in range(3)),
    ]


def test_the_right_stimulus_stands_in_each_place_equally_for_each_version():
    tests = of_task(schedule(24, n_alternatives=4).trials(0, 1), "identification")
    places = Counter((trial.version, trial.options.index(trial.truth)) for trial in tests)
    assert set(places.values()) == {3}
    for trial in tests:
        assert trial.pictures[1:] == [f"original/{name}" for name in trial.options]
        assert len(set(trial.options)) == 4


def test_distractors_can_be_held_to_the_same_category():
    trials = schedule(12, n_categories=3, distractors="same-category").trials(0, 1)
    for trial in of_task(trials, "identification"):
        assert len({int(name[1:]) % 3 for name in trial.options}) == 1


def test_a_list_holds_the_truth_once_in_alphabetical_order():
    for trial in of_task(schedule(naming="list", n_names=5).trials(0, 1), "naming"):
        assert trial.options == sorted(set(trial.options))
        assert len(trial.options) == 5
        assert trial.truth in trial.options


def test_catch_trials_are_spread_out_and_change_sides():
    trials = schedule(20, tasks=("similarity",), n_practice=0).trials(0, 1)
    first, second = (at for at, trial in enumerate(trials) if trial.role == "catch")
    assert 1 <= first <= 10 < second
    assert trials[first].pictures[0] == trials[first].pictures[1]
    assert trials[second].pictures[0] == trials[second].pictures[2]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"naming": "list", "n_names": 13}, "only 12 distinct names"),
        ({"distractors": "same-category"}, "only 0 distractors"),
        ({"n_stimuli": 700}, "fewer stimuli per rater"),
    ],
)
def test_a_design_that_the_material_cannot_fill_is_refused(settings, advice):
    with pytest.raises(InputError, match=advice):
        schedule(**settings).check()


@pytest.mark.parametrize(
    "settings",
    [{"title": " "}, {"title": "a\x1b[2J"}, {"tasks": ()}, {"completion_code": "a&b"}, {"sead": 1}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        Design(**({"title": "t"} | settings))
