"""Damaged files give their content or a message, and never another error."""

import io
import os
from contextlib import suppress

import numpy as np
import pytest
from helpers import blobs, write_plain
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from stand_ins import SimulatedStudy

from voxelsight.core.data import open_dataset
from voxelsight.core.data.summary import describe
from voxelsight.core.enhancement import EnhancementSettings, Enhancer
from voxelsight.core.errors import InputError
from voxelsight.core.picture_sets import read_picture_set
from voxelsight.core.pictures import Provenance, encode_png, read_picture
from voxelsight.core.workspace import Workspace

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
N_EXAMPLES = int(os.environ.get("VOXELSIGHT_FUZZ_EXAMPLES", "25"))
PIECES = st.binary(max_size=4) | st.sampled_from([b",", b'"', b"\n", b"-1", b"nan", b"\xff" * 4])
DAMAGE = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([1, 3, 6]), PIECES, st.booleans()),
    min_size=1,
    max_size=4,
)


def damaged(content, damage):
    """Overwrite or insert each piece; higher powers favour the start, where headers are."""
    for place, power, piece, inserts in damage:
        at = int(place**power * len(content))
        content = content[:at] + piece + content[at + (0 if inserts else len(piece) or 9) :]
    return content


def fuzz(file, read):
    whole = file.read_bytes()
    read()

    @settings(max_examples=N_EXAMPLES)
    @given(DAMAGE)
    def survives(damage):
        file.write_bytes(damaged(whole, damage))
        with suppress(InputError):
            read()

    survives()
    file.write_bytes(b"\0" + whole[: len(whole) // 3])
    with pytest.raises(InputError):
        read()


@pytest.mark.parametrize(
    "name", ["sub-1/trials.csv", "sub-1/voxels.csv", "sub-1/responses.npy", "dataset.json"]
)
def test_the_plain_layout(tmp_path, name):
    root = write_plain(tmp_path / "data", n_stimuli=14, n_test=4)
    (root / "dataset.json").write_text('{"name": "Mine", "simulated": true}')
    fuzz(root / name, lambda: describe(open_dataset(root)))


@pytest.mark.parametrize("name", ["Subject1.h5", "ImageFeatures.h5"])
def test_kamitani_files(tmp_path, name):
    study = SimulatedStudy(n_train=2, n_others=2, n_units=2, layers=("cnn8",))
    study.write(tmp_path / "data", n_voxels=7, n_seen=1, n_imagined=1)
    fuzz(tmp_path / "data" / name, lambda: describe(open_dataset(tmp_path / "data")))


@pytest.mark.parametrize("suffix", ["png", "jpeg", "tiff", "webp", "gif", "bmp"])
def test_pictures(tmp_path, rng, suffix):
    file, buffer = tmp_path / f"a.{suffix}", io.BytesIO()
    Image.fromarray(picture := blobs(rng, 8)).save(buffer, suffix)
    file.write_bytes(
        encode_png(picture, Provenance(origin="x")) if suffix == "png" else buffer.getvalue()
    )

    def read():
        assert read_picture(read_picture_set(tmp_path).files["a"], 8).dtype == np.uint8

    fuzz(file, read)


@pytest.mark.parametrize("text", ["{", "[1]", '{"origin": 3}', "[" * 100_000])
def test_a_pictures_origin_may_be_anything(tmp_path, rng, text):
    (chunks := PngInfo()).add_text("Voxelsight", text)
    Image.fromarray(blobs(rng)).save(tmp_path / "a.png", pnginfo=chunks)
    with pytest.raises(InputError, match=r"a\.png"):
        read_picture_set(tmp_path)


def test_mappings(tmp_path):
    mapping = Enhancer(Workspace(), EnhancementSettings()).mapping
    file = tmp_path / "mapping.csv"
    file.write_text("category,class\nswan,black swan\nn01846331,n01855672\n")
    fuzz(file, lambda: mapping.import_table(file.read_bytes(), file.name))
