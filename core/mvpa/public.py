"""Public downloads: the Haxby recordings, and the DiFuMo atlases."""

import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from voxelsight.core.downloads import DownloadError, RemoteFile, download
from voxelsight.core.errors import check_option
from voxelsight.core.files import replacing
from voxelsight.core.progress import Progress, silent, steps

_HAXBY = "http://data.pymvpa.org/datasets/haxby2001/"
HAXBY_SUBJECTS = {
    f"subj{n}": RemoteFile(f"subj{n}-2010.01.14.tar.gz", f"{_HAXBY}subj{n}-2010.01.14.tar.gz", 300)
    for n in range(1, 7)
}
HAXBY_CHECKSUMS = RemoteFile("MD5SUMS", f"{_HAXBY}MD5SUMS", 1)
HAXBY_MASK = RemoteFile("mask.nii.gz", "https://www.nitrc.org/frs/download.php/7868/mask.nii.gz", 1)
DIFUMO = {
    f"difumo-{n}": RemoteFile(f"difumo-{n}.zip", f"https://osf.io/{code}/download")
    for n, code in {64: "pqu9r", 128: "wjvd5", 256: "3vrct", 512: "9b76y", 1024: "34792"}.items()
}
_SUBJECT_FILE = re.compile(r"\w+\.nii\.gz|labels\.txt")


def download_haxby(folder: Path, subjects: Sequence[str], progress: Progress = silent) -> list[str]:
    """Fetch subjects, such as ``subj1``, into nilearn's layout. Those already there are kept.

    Returns
    -------
    list of str
        What the user should know.
    """
    written = (f"subj{name}" if name.isdigit() else name for name in subjects)
    names = [check_option("Haxby subject", name, HAXBY_SUBJECTS) for name in written]
    for name, part in steps([n for n in names if not (folder / n).is_dir()], progress):
        listed = download(HAXBY_CHECKSUMS, folder).read_text("latin-1")
        file = HAXBY_SUBJECTS[name]
        if not (md5 := re.search(rf"([0-9a-f]{{32}})\s+\*?{re.escape(file.name)}", listed)):
            raise DownloadError(f"{folder / 'MD5SUMS'} lacks {file.name}. Delete it and try again.")
        _unpack_subject(download(replace(file, checksum=f"md5:{md5[1]}"), folder, part), name)
    try:
        download(HAXBY_MASK, folder)
    except DownloadError as error:
        return [f"The recordings are ready, but not the whole-brain mask. {error}"]
    return []


def difumo_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.nii.gz"


def download_difumo(folder: Path, name: str, progress: Progress = silent) -> Path:
    """Fetch an atlas, such as ``difumo-256``, and keep its 3 mm maps."""
    path = difumo_path(folder, name)
    if not path.exists():
        archive = download(DIFUMO[name], folder, progress)
        member = f"{name.removeprefix('difumo-')}/3mm/maps.nii.gz"
        try:
            with zipfile.ZipFile(archive) as packed, replacing(path) as file:
                file.write(packed.read(member))
        except (zipfile.BadZipFile, zlib.error, KeyError) as error:
            raise DownloadError(f"{archive} lacks {member}. Delete it and try again.") from error
        archive.unlink()
    return path


def _unpack_subject(archive: Path, name: str) -> None:
    staging = archive.with_name(f".{name}")
    try:
        with tarfile.open(archive, "r|gz") as packed:
            for member in packed:
                base = member.name.rpartition("/")[2]
                content = member.isfile() and packed.extractfile(member)
                if content and _SUBJECT_FILE.fullmatch(base):
                    with replacing(staging / base) as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise DownloadError(f"{archive} is damaged. Delete it and try again.") from error
    staging.rename(archive.with_name(name))
    archive.unlink()
