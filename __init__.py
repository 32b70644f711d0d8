"""Voxelsight: decode what a person saw, enhance the reconstruction, and test the gain."""

__version__ = "0.1.0"
