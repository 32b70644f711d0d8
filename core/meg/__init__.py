"""Decoding MEG and EEG epochs, within and across subjects."""

from voxelsight.core.meg.analyses import decode, decode_over_time, predict_unlabelled
from voxelsight.core.meg.cohort import Cohort, open_cohort
from voxelsight.core.meg.dataset import MegDataset, list_datasets
from voxelsight.core.meg.readers import from_mne
from voxelsight.core.meg.recording import Recording
from voxelsight.core.meg.results import Decoding, Overview, Submission, Timecourse
from voxelsight.core.meg.settings import CURED_VAE, METHODS, MegSettings, VaeSettings
from voxelsight.core.meg.simulation import Simulation

__all__ = [
    "CURED_VAE",
    "METHODS",
    "Cohort",
    "Decoding",
    "MegDataset",
    "MegSettings",
    "Overview",
    "Recording",
    "Simulation",
    "Submission",
    "Timecourse",
    "VaeSettings",
    "decode",
    "decode_over_time",
    "from_mne",
    "list_datasets",
    "open_cohort",
    "predict_unlabelled",
]
