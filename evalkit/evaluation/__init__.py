"""Protocols, matching, curves and the result."""
