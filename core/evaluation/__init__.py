"""Metrics, n-way identification, intervals and comparisons."""
