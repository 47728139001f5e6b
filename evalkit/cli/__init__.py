"""The command line: thin layers on the functions of the same names. Only this package prints."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Nothing here needs linear algebra's threads, and starting them slows numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A command is short-lived and makes no cycles to speak of, but many small objects.
    gc.set_threshold(200_000)
    status: list[object] = []
    atexit.register(_leave, status)  # the first, so that it runs after any other
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    from evalkit.cli.commands import evalkit_command

    try:
        evalkit_command(prog_name="evalkit")
    except SystemExit as end:
        status.append(end.code)
        raise


def _leave(status: list[object]) -> None:
    """Taking the interpreter apart is a tenth of a small job. Every file is closed by now."""
    if status and isinstance(status[0], int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status[0])
