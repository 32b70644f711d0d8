"""Small data sets, and running the command and servers as a user would."""

import json
import socket
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
from forking import command
from PIL import Image

from voxelsight.core.pictures import resize

NOUNS = ["dog", "cat", "car", "chair", "apple", "swan", "hammer", "tree", "house", "guitar"]


def reported(*arguments):
    done = command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refused(*arguments):
    """The one-line message of a command that must fail cleanly."""
    done = command(*arguments)
    assert done.returncode != 0
    assert not done.stdout
    assert "Traceback" not in done.stderr
    return done.stderr


def blobs(rng, side=32, grain=4):
    return resize(rng.integers(256, size=(grain, grain, 3), dtype=np.uint8), side)


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)
    return path


def write_plain(root, n_stimuli=60, n_test=10):
    """Voxels that are noisy mixtures of pixels, with an exemplar for all categories but swan."""
    rng = np.random.default_rng(1)
    pictures = [blobs(rng) for _ in range(n_stimuli)]
    names = [f"Item{number:02}" for number in range(n_stimuli)]
    for name, picture in zip(names, pictures, strict=True):
        save(root / "stimuli" / f"{name}.png", picture)
    for noun in [*(set(NOUNS) - {"swan"}), "goose", "flamingo"]:
        save(
            root / "exemplars" / noun / "1.png",
            blobs(np.random.default_rng(list(noun.encode())), 64, 16),
        )
    pixels = np.stack([resize(picture, 4).ravel() / 255 for picture in pictures])
    (root / "sub-1").mkdir()
    responses = pixels @ rng.standard_normal((48, 80)) + 0.3 * rng.standard_normal((n_stimuli, 80))
    np.save(root / "sub-1" / "responses.npy", responses.round(4))
    pd.DataFrame(
        {
            "stimulus": names,
            "category": [NOUNS[number % len(NOUNS)] for number in range(n_stimuli)],
            "split": ["test"] * n_test + ["train"] * (n_stimuli - n_test),
        }
    ).to_csv(root / "sub-1" / "trials.csv", index=False)
    voxels = pd.DataFrame(rng.integers(-99, 99, (80, 3)) / 2, columns=list("xyz"))
    voxels.assign(roi=["V1"] * 50 + ["LOC"] * 30).to_csv(root / "sub-1" / "voxels.csv", index=False)
    return root


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, handler=_QuietFiles):
    """Serve a folder on loopback, and yield its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result
