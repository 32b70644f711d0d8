"""Decoding MEG and EEG epochs, within and across subjects."""
