"""Joining two datasets' images, classes and sizes, without ever guessing silently."""
