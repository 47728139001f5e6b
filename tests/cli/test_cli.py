import csv
import io
import os
import subprocess
import sys

import pytest
from rich.cells import cell_len
from support import DEMO, EXAMPLE, cli, cli_json, coco, put, results

import evalkit
from evalkit.cli.commands import evalkit_command

WORKED = (EXAMPLE / "truth.json", EXAMPLE / "detections.json")
BOX = (0, 0, 10, 10)


def process(*words, **options):
    return subprocess.run(
        [sys.executable, *map(str, words)], capture_output=True, text=True, **options
    )


def with_classes(*names):
    put({"t.json": coco([("a", name, BOX) for name in names], classes=names)})
    put({"d.json": results([("a", name, BOX, 0.5) for name in names], classes=names)})
    return "t.json", "d.json"


def test_each_command_has_a_function_and_an_example():
    for name in evalkit_command.commands:
        assert callable(getattr(evalkit, name))
        assert f"evalkit {name}" in cli(name, "--help").stdout.partition("Example")[2]


def test_json_keys():
    result = cli_json("evaluate", *WORKED, "--protocol", "coco")
    assert " ".join(result["summary"]) == "AP AP50 AP75 APs APm APl AR1 AR10 AR100 ARs ARm ARl"
    assert (result["protocol"], result["summary"]["APs"]) == ("coco", None)
    assert result["notices"][0]["code"] == "inverted-detections"
    assert " ".join(cli_json("analyze", *WORKED)["errors"]) == "cls loc both dupe bkg miss"
    assert cli_json("compare", *WORKED, WORKED[1]).keys() >= {
        "verdict",
        "delta",
        "interval",
        "classes",
    }


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--fail-under 0.5675", 0),
        ("--fail-under 0.57", 1),
        ("--class-floor 0.4", 1),
        ("--class-floor 0.7 --class-floor car=0.3", 0),
        ("--class-floor bus=0.3", 2),
        ("--fail-under 57", 2),
        ("--fail-under nan", 2),
        ("--iou half", 2),
        ("--iou 50", 2),
        ("--rule colour=red", 2),
        ("--encoding klingon", 2),
        ("--json --csv", 2),
    ],
)
def test_exit_status(options, status):
    assert cli("evaluate", *WORKED, *options.split()).exit_code == status


def test_rules_from_options():
    words = (
        "--iou 0.5:0.1:0.7 --max-dets 1,300 --area tiny=:256 --rule next-best=true --rule "
        "image_cap=9 --class car"
    )
    rules = cli_json("evaluate", *WORKED, *words.split())["rules"]
    assert [
        rules[key] for key in ("iou", "caps", "areas", "next_best", "image_cap", "classes")
    ] == [
        [0.5, 0.6, 0.7],
        [1, 300],
        [["tiny", 0, 256]],
        True,
        9,
        ["car"],
    ]


def test_errors_and_notices_go_to_standard_error():
    missing = cli("evaluate", "nowhere.json", WORKED[1])
    assert (missing.exit_code, missing.stdout, missing.stderr) == (
        2,
        "",
        "error: nowhere.json: no such file or folder\n",
    )
    done = cli("evaluate", *WORKED)
    assert "mAP 0.5675" in done.stdout
    assert "Inverted" in done.stderr
    assert "Inverted" not in done.stdout


@pytest.mark.parametrize("command", ["evaluate", "analyze", "crosscheck", "compare"])
def test_tables_fit_80_columns_and_names_stay_text(command):
    files = with_classes("很长的名字" * 12, "[red]x[/red]", "\x1b[2Jwipe")
    printed = cli(command, *files, *files[1:] * (command == "compare")).stdout
    assert max(map(cell_len, printed.splitlines())) <= 80
    assert "\x1b" not in printed
    assert "[red]x" in printed
    assert "\\x1b[2J" in printed


def test_exports_are_inert():
    files = with_classes("=cmd()", "a|b <i>")
    rows = list(csv.DictReader(io.StringIO(cli("evaluate", *files, "--csv").stdout)))
    assert [(row["name"], row["ap"]) for row in rows] == [("'=cmd()", "1.0"), ("a|b <i>", "1.0")]
    assert "| a\\|b \\<i\\> | 1.0000 |" in cli("evaluate", *files, "--markdown").stdout


def test_every_table_of_an_analysis_exports():
    for name in evalkit.analyze(*WORKED).tables():
        assert (
            cli("analyze", *WORKED, "--resamples", 20, "--csv", "--table", name).stdout.count(",")
            > 1
        )


def test_help_imports_nothing_heavy():
    done = process("-X", "importtime", "-m", "evalkit", "--help")
    assert "Usage: evalkit" in done.stdout
    assert not [name for name in ("numpy", "rich", "msgspec") if name in done.stderr]
    assert process("-m", "evalkit", "--version").stdout == f"evalkit {evalkit.__version__}\n"


def test_shell_completion():
    asking = {
        "_EVALKIT_COMPLETE": "bash_complete",
        "COMP_WORDS": "evalkit convert --to yo",
        "COMP_CWORD": "3",
    }
    assert process("-m", "evalkit", env=os.environ | asking).stdout == "plain,yolo\n"


def test_a_closed_pipe_is_quiet():
    words = [
        sys.executable,
        "-m",
        "evalkit",
        "evaluate",
        DEMO / "coco.json",
        DEMO / "baseline.json",
    ]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        running.stdout.close()
        assert (running.stderr.read(), running.wait()) == (b"", 141)


def test_a_console_that_lacks_the_characters():
    done = process(
        "-m",
        "evalkit",
        "evaluate",
        *with_classes("猫"),
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert (done.returncode, "\\u732b" in done.stdout) == (0, True)


def on_a_terminal(script, **environment):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=theirs, stderr=theirs, env=os.environ | environment
    ):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen:
            try:
                while data := screen.read(4096):
                    shown += data
            except OSError:  # Linux's way to say that the other end has closed
                pass
    return shown.decode()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_only_on_a_terminal_that_wants_it(no_color):
    script = (
        f"import sys, evalkit.cli; sys.argv[1:] = ['evaluate', *{list(map(str, WORKED))}]; "
        "evalkit.cli.main()"
    )
    assert ("\x1b[" in on_a_terminal(script, NO_COLOR=no_color)) == (not no_color)


def test_long_work_shows_progress():
    script = """
import time
from evalkit._support import progress
from evalkit.cli import running
running.SECONDS_BEFORE_PROGRESS = 0
with running.progress_shown():
    for _ in progress.track(range(4), "Reading [labels]"):
        time.sleep(0.4)
"""
    assert "Reading [labels]" in on_a_terminal(script, TERM="xterm")
    assert process("-c", script).stderr == ""
