"""Settings for numerical threads, which only take effect before NumPy or torch is imported."""

COOPERATIVE_THREADS = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "16"}
"""Idle threads sleep instead of spinning. Spinning costs tenfold when the cores are shared."""
