import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.studies.naming import grade_name, normalise

# Model-labelled.
CASES = {
    "correct": [
        ("  GOLDFISH! ", "goldfish"),
        ("a gold-fish", "goldfish"),
        ("Geese", "goose"),
        ("the butterflies", "butterfly"),
        ("couch", "sofa"),
        ("welders mask", "welder's mask"),
        ("Café", "cafe"),
        ("lepoard", "leopard"),
        ("umbrela", "umbrella"),
        ("elephents", "elephant"),
        ("tamborin", "tambourine"),
    ],
    "close": [
        ("fish", "goldfish"),
        ("birds", "owl"),
        ("mallard", "duck"),
        ("mask", "welder's mask"),
        ("a small orange goldfish", "goldfish"),
        ("blurry bird", "owl"),
    ],
    "doubtful": [
        ("goose", "duck"),
        ("duck or owl", "owl"),
        ("not an owl", "owl"),
        ("owk", "owl"),
        ("Eule", "owl"),
        ("owl on a branch", "owl"),
        ("🦉", "owl"),
    ],
    "wrong": [
        ("boat", "goat"),
        ("house", "horse"),
        ("animal", "owl"),
        ("thing", "harp"),
        ("red car", "owl"),
        ("canes", "can"),
        ("planes", "plan"),
    ],
}


@pytest.mark.parametrize(
    ("typed", "truth", "grade"), [(*case, grade) for grade in CASES for case in CASES[grade]]
)
def test_names_are_graded(typed, truth, grade):
    assert grade_name(normalise(typed), wordnet().resolve(truth)).grade == grade


def test_every_name_of_every_imagenet_class_is_correct_for_it():
    nouns = wordnet()
    grades = {
        grade_name(normalise(name.upper()), wnid).grade
        for wnid in nouns.imagenet
        for name in nouns.names(wnid)
    }
    assert grades == {"correct"}


@given(st.text(max_size=100).filter(str.strip))
def test_arbitrary_text_earns_no_credit(typed):
    assert grade_name(normalise(typed), wordnet().resolve("harp")).grade in ("doubtful", "wrong")
