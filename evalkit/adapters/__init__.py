"""The registry of formats, and a module or a package for each.

Helper processes import the parsers in here, so no `__init__` imports anything.
"""
