"""Where the Kamitani lab publishes its recordings."""

from voxelsight.core.downloads import RemoteFile


def _figshare(name: str, number: int, megabytes: int | None = None, md5: str = "") -> RemoteFile:
    url = f"https://ndownloader.figshare.com/files/{number}"
    return RemoteFile(name, url, megabytes, md5 and f"md5:{md5}")


def _fmriprep(subject: int, split: str, number: int, md5: str) -> RemoteFile:
    return _figshare(f"sub-0{subject}_ImageNet{split}_fmriprep_volume_native.h5", number, md5=md5)


FEATURES = _figshare("ImageFeatures.h5", 15015971, 1700)

RELEASES: dict[str, dict[str, tuple[RemoteFile, ...]]] = {
    "Generic Object Decoding": {
        f"Subject{subject}": (_figshare(f"Subject{subject}.h5", number, 120),)
        for subject, number in enumerate((24080120, 24080123, 24080126, 24080129, 24080132), 1)
    },
    "Deep Image Reconstruction": {
        "sub-01": (
            _fmriprep(1, "Training", 37838826, "f0aba2065e03a518681ceec65674026b"),
            _fmriprep(1, "Test", 37838595, "7ab3fd8900a766a79e3f266ff223302a"),
        ),
        "sub-02": (
            _fmriprep(2, "Training", 37848333, "8a66fcc107cbef220eb7f94b0737e0cb"),
            _fmriprep(2, "Test", 37848300, "3524e5cae596160115b48ce0b9c25be7"),
        ),
        "sub-03": (
            _fmriprep(3, "Training", 37850397, "889a3afe44c33182d1ec02d0debe2371"),
            _fmriprep(3, "Test", 37849986, "b7ee993435fc9b27ca507d988bdc98e9"),
        ),
    },
}
"""Each subject's files, by release. Both releases show the same stimuli, so share `FEATURES`."""


def files_for(release: str, subjects: list[str]) -> list[RemoteFile]:
    return [*(file for subject in subjects for file in RELEASES[release][subject]), FEATURES]
