"""Joining two datasets' images, classes and sizes, without ever guessing silently."""

from evalkit.pairing.joining import Pair, pair, read_pairs

__all__ = ["Pair", "pair", "read_pairs"]
