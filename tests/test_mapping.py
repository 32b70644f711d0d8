import io
import re

import numpy as np
import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from stand_ins import SimulatedStudy, write_h5
from timm.data import ImageNetInfo

from voxelsight.core.categories.edited import EditedMapping
from voxelsight.core.categories.edits import Base, EditLog
from voxelsight.core.categories.looks import looks_from
from voxelsight.core.categories.mapping import mapper_for
from voxelsight.core.categories.neighbourhood import neighbourhood
from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.errors import InputError
from voxelsight.core.tables import to_csv

SWAN, DUCK, BAT, GOOSE, BLACK_SWAN = "n01858441", "n01846331", "n02139199", "n01855672", "n01860187"


@pytest.fixture
def mapping(workspace):
    return EditedMapping(wordnet().imagenet, EditLog(workspace, "biggan"))


def test_the_table_agrees_with_timms_names_and_class_order():
    nouns, theirs = wordnet(), ImageNetInfo("imagenet-22k")
    assert len(nouns.ids) == 82115
    assert list(nouns.imagenet) == sorted(ImageNetInfo().label_names())
    for wnid in theirs.label_names()[::50]:
        assert ", ".join(nouns.names(wnid)) == theirs.label_name_to_description(wnid)


@pytest.mark.parametrize(
    ("text", "wnid"),
    [
        ("N01443537", "n01443537"),
        ("1443537", "n01443537"),
        ("Geese", GOOSE),
        ("black_swans", BLACK_SWAN),
        ("table", "n04379243"),
        ("tiger", "n02129604"),
        ("hammer", "n03481172"),
        ("bat", BAT),
    ],
)
def test_nouns_resolve_to_their_picturable_sense(text, wnid):
    assert wordnet().resolve(text) == wnid


@given(st.integers(0, 82114))
def test_every_noun_gets_ranked_suggestions_with_a_true_path(row):
    nouns = wordnet()
    category = nouns.ids[row]
    matches = mapper_for(nouns.imagenet).suggest(category, 8)
    assert [match.score for match in matches] == sorted((m.score for m in matches), reverse=True)
    for match in matches:
        assert (match.via[0], match.via[-1], nouns.imagenet[match.index]) == (
            category,
            match.wnid,
            match.wnid,
        )
        pairs = zip(match.via, match.via[1:], strict=False)
        moves = [
            "hypernym" if b in nouns.hypernyms(a) else "hyponym" if a in nouns.hypernyms(b) else "?"
            for a, b in pairs
        ]
        assert (" then ".join(dict.fromkeys(moves)) or "same") == match.path
    drawn = [node.wnid for node in neighbourhood(category, matches)]
    assert len(drawn) == len(set(drawn))
    assert {category, *(match.wnid for match in matches)} <= set(drawn)


def test_the_papers_test_categories_map_sensibly(shared_data, mapping):
    """The acceptable classes are model-labelled."""
    acceptable = {
        "owl": "great grey owl", "duck": "drake|goose",
        "swan": "black swan|goose", "crab": ".* crab",
        "bat": "", "housefly": "fly", "butterfly": "ringlet|monarch|admiral|.* butterfly",
        "goat": "ibex|ram|bighorn", "camel": "Arabian camel", "domestic llama": "llama",
        "beer mug": "coffee mug|beer glass", "bowling ball": ".* ball",
        "bulldozer": "tractor|snowplow",
        "cannon": "cannon", "coffin": "chest|crate", "covered wagon": "horse cart|oxcart",
        "dress hat": "cowboy hat|sombrero", "fire extinguisher": "fire engine|hair spray",
        "gravestone": "megalith|obelisk", "hammock": "four-poster|swing|sleeping bag", "knob": "",
        "mandolin": "banjo|.* guitar|violin|harp", "minaret": "mosque|beacon|bell cote",
        "pincer": "screwdriver|can opener|hammer", "planchet": "puck|manhole cover",
        "shredder": "printer|photocopier", "stained-glass window": "window .*|church",
        "tambourine": "drum", "videocassette recorder": "tape player|cassette player",
        "welder's mask": ".*mask",
    }  # fmt: skip
    table = pd.read_csv(shared_data / "god-ids" / "categories.csv").query("split == 'test'")
    mapped = mapping.table(table["wnid"]).set_index("category")
    known = table.dropna().set_index("wnid")["ilsvrc1000_index"]
    assert mapped["index"][known.index].tolist() == known.tolist()
    others = mapped.drop(known.index)
    is_sensible = pd.Series(
        [
            bool(re.fullmatch(acceptable[a], b))
            for a, b in zip(others["category_name"], others["class_name"], strict=True)
        ],
        others.index,
    )
    assert len(others) == 30
    assert is_sensible.sum() >= 26
    assert others["weak"][~is_sensible].all()


def test_a_category_that_looks_like_a_class_is_drawn_to_it(tmp_path):
    study = SimulatedStudy(n_train=1, n_others=2, layers=("cnn8",), test_ids=[2139199.0101])
    matrix, keys = study.features()
    hummingbird = wordnet().imagenet.index("n01833805")
    matrix[len(study.image_ids), hummingbird] = 200
    write_h5(tmp_path / "ImageFeatures.h5", matrix, keys)
    mapper, looks = mapper_for(wordnet().imagenet), looks_from(tmp_path / "ImageFeatures.h5")
    assert np.argmax(list(looks(BAT).values())) == hummingbird
    assert mapper.suggest(BAT)[0].index != hummingbird
    assert mapper.suggest(BAT, 1, looks(BAT))[0].index == hummingbird


def test_edits_persist_undo_and_reset(mapping, workspace):
    def reopened(scope="biggan"):
        again = EditedMapping(wordnet().imagenet, EditLog(workspace, scope))
        return {category: edit.target for category, edit in again.edits.items()}

    mapping.choose({SWAN: GOOSE}, saw_stimulus={SWAN})
    assert (mapping[SWAN].wnid, mapping[SWAN].path) == (GOOSE, "hypernym then hyponym")
    assert (
        mapping.describe_edits([SWAN, BAT])
        == "Mapping edited for 1 of the categories, 1 with the stimulus in view"
    )
    mapping.use_paper_choices()
    as_in_paper = {SWAN: BLACK_SWAN, DUCK: GOOSE, "n04572121": "n03724870"}
    assert (reopened(), reopened("another generator")) == (as_in_paper, {})
    mapping.log.reset()
    assert reopened() == {}
    mapping.log.undo()
    assert reopened() == as_in_paper
    mapping.log.undo()
    assert reopened() == {SWAN: GOOSE}
    assert len(mapping.log.history()) == 7


def test_an_exported_mapping_imports_elsewhere(mapping, workspace):
    mapping.choose({SWAN: GOOSE}, saw_stimulus={SWAN})
    exported = to_csv(mapping.table([BAT, SWAN, "n01443537"]))
    assert pd.read_csv(io.BytesIO(exported))["category_name"][0] == "bat"
    other = EditedMapping(wordnet().imagenet, EditLog(workspace, "other"))
    assert other.import_table(exported, "m.csv") == 1
    assert to_csv(other.table([BAT, SWAN, "n01443537"])) == exported


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("bat;bat", "line 3: 'bat' is no class"),
        ("bat;crane", "names the classes"),
        ("swan;drake", "another class"),
    ],
)
def test_a_bad_import_changes_nothing(mapping, row, message):
    with pytest.raises(InputError, match=message):
        mapping.import_table(f"Category;Class\nswan;goose\n{row}".encode(), "m.csv")
    assert mapping.log.history() == []


def test_the_migration_builds_the_model(mapping):
    with mapping.log._engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
