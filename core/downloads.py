"""Downloads that end in a whole, checked file or in none."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from voxelsight.core.errors import VoxelsightError
from voxelsight.core.files import replacing
from voxelsight.core.progress import Progress, silent

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 18


class DownloadError(VoxelsightError):
    """A file could not be fetched whole."""


@dataclass(frozen=True)
class RemoteFile:
    """A public file.

    Attributes
    ----------
    megabytes : int or None
        Its approximate size, to show beforehand.
    checksum : str
        ``algorithm:digest``, where one is known.
    """

    name: str
    url: str
    megabytes: int | None = None
    checksum: str = ""

    @property
    def source(self) -> str:
        """The address in use: the public one, or the file's name under ``$VOXELSIGHT_MIRROR``."""
        mirror = os.environ.get("VOXELSIGHT_MIRROR", "").rstrip("/")
        return f"{mirror}/{self.name}" if mirror else self.url

    @property
    def size(self) -> str:
        return f"about {self.megabytes:,} MB" if self.megabytes else "size shown as it starts"


def download(file: RemoteFile, folder: Path, progress: Progress = silent) -> Path:
    """Fetch a file into a folder, unless it is already there."""
    import requests

    path = folder / file.name
    if path.exists():
        return path
    algorithm, _, expected = file.checksum.partition(":")
    digest = hashlib.new(algorithm or "sha256")
    by_hand = f"Try again, or fetch it another way and save it as {path}."
    progress(0, f"Downloading {file.name} ({file.size}) from {file.source}")
    try:
        with (
            requests.get(file.source, stream=True, timeout=_TIMEOUT_SECONDS) as response,
            replacing(path) as partial,
        ):
            response.raise_for_status()
            is_page = response.headers.get("Content-Type", "").startswith("text/html")
            if is_page or response.status_code != requests.codes.ok:
                raise DownloadError(
                    f"{file.source} sent a web page instead of {file.name}. {by_hand}"
                )
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_content(_CHUNK_BYTES):
                partial.write(chunk)
                digest.update(chunk)
                done = f"{partial.tell() / 1e6:,.0f}" + f" of {total / 1e6:,.0f}" * bool(total)
                progress(min(partial.tell() / total, 1) if total else 0, f"{file.name}: {done} MB")
            if expected and digest.hexdigest() != expected:
                raise DownloadError(f"{file.name} arrived with the wrong {algorithm}. {by_hand}")
    except requests.HTTPError as error:
        status = f"{error.response.status_code} {error.response.reason}"
        raise DownloadError(f"{file.source} answered {status}. {by_hand}") from error
    except requests.RequestException as error:
        raise DownloadError(
            f"{file.name} could not be downloaded: the connection to {file.source} failed or broke "
            f"off. {by_hand}"
        ) from error
    return path
