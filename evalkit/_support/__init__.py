"""Plumbing that knows nothing of detection: sorting, threads, processes, options, tables."""
