"""Every keyword of the public functions, declared once. The command line is made from these.

`--help` imports this package, so it imports nothing heavy.
"""
