import numpy as np
import pytest
from helpers import blobs, save
from PIL import Image

from voxelsight.core import pictures
from voxelsight.core.errors import InputError
from voxelsight.core.picture_sets import PictureSet, check_destination, read_picture_set
from voxelsight.core.pictures import find_pictures, read_picture


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("grey.png", lambda grey: grey),
        ("deep.png", lambda grey: grey.astype(np.uint16) * 257),
        ("deep.tif", lambda grey: grey.astype(np.uint16) * 257),
        ("float.tiff", lambda grey: (grey / 255).astype(np.float32)),
        ("opaque.png", lambda grey: np.dstack([grey] * 3 + [np.full_like(grey, 255)])),
        ("wide.bmp", lambda grey: np.pad(grey, ((0, 0), (5, 5)))),
    ],
)
def test_every_kind_of_file_gives_the_same_square(tmp_path, rng, name, convert):
    grey = blobs(rng)[..., 0]
    np.testing.assert_array_equal(
        read_picture(save(tmp_path / name, convert(grey))), np.dstack([grey] * 3)
    )


def test_transparency_is_white_and_exif_rotation_applies(tmp_path, rng):
    assert read_picture(save(tmp_path / "clear.png", np.zeros((4, 4, 4), np.uint8))).min() == 255
    picture, exif = blobs(rng), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(read_picture(tmp_path / "turned.png"), picture)


def test_cut_off_and_oversized_pictures_are_refused(tmp_path, rng, monkeypatch):
    path = save(tmp_path / "a.png", blobs(rng))
    (tmp_path / "cut.png").write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"cut\.png cannot be read"):
        read_picture(tmp_path / "cut.png")
    monkeypatch.setattr(pictures, "MAX_PIXELS", 100)
    with pytest.raises(InputError, match="more than 100 pixels"):
        read_picture(path)


def test_two_pictures_of_one_name_are_refused(tmp_path, rng):
    save(tmp_path / "a.png", blobs(rng))
    save(tmp_path / "a.JPG", blobs(rng))
    with pytest.raises(InputError, match="two pictures named 'a'"):
        find_pictures(tmp_path)


def test_exports_carry_their_origin_and_never_replace_other_pictures(tmp_path, rng):
    source = save(tmp_path / "in" / "a.png", blobs(rng))
    PictureSet("x", {"a": source}, "made so", simulated=True).export(tmp_path / "out")
    again = read_picture_set(tmp_path / "out")
    assert (again.origin, again.simulated) == ("made so", True)
    check_destination(tmp_path / "out", ["a"], [source])
    with pytest.raises(InputError, match="holds the input"):
        check_destination(tmp_path / "out", ["a"], again.files.values())
    with pytest.raises(InputError, match="did not write it"):
        check_destination(tmp_path / "in", ["a"], [])
