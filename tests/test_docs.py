"""Runs every `sh` and `python` example in the manual. .ci/run runs the README's `bash` ones."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli, tree

from evalkit.cli.commands import evalkit_command

PAGES = [ROOT / "README.md", ROOT / "fixtures/README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)
EXAMPLES = [
    pytest.param(*found.groups(), id=f"{page.stem}-{number}")
    for page in PAGES
    for number, found in enumerate(BLOCK.finditer(page.read_text("utf-8")), 1)
]


@pytest.mark.parametrize(("language", "code", "output"), EXAMPLES)
def test_example(language, code, output):
    shutil.copytree(ROOT / "fixtures", "fixtures")
    if language == "sh":
        for program, *words in map(shlex.split, code.splitlines()):
            done = cli(*words)
            assert (program, done.exit_code) == ("evalkit", 0), done.stderr
        return
    if re.search(r"labels\.json\", (found|results|transforms)", code):
        pytest.skip("a recipe, which test_real_tools.py runs")
    if "import torch" in code:
        pytest.importorskip("torch")
    Path("example.py").write_text(code, "utf-8")
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    done = subprocess.run(
        [sys.executable, "example.py"],
        capture_output=True,
        text=True,
        env=os.environ | loopback,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert output in (None, done.stdout)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
                assert anchor in [
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                ]


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    options = [
        option.opts + option.secondary_opts
        for command in evalkit_command.commands.values()
        for option in command.params
    ]
    assert [
        names for names in options if names[0][0] == "-" and not any(n in manual for n in names)
    ] == []


@pytest.mark.parametrize("name", ["demo", "shapes"])
def test_the_demo_is_what_its_script_makes(name):
    subprocess.run([sys.executable, ROOT / f"fixtures/make_{name}.py", name], check=True)
    made, kept = tree(name), tree(ROOT / "fixtures" / name)
    assert made.keys() == kept.keys()
    # JPEG bytes depend on the library's version.
    assert all(made[name] == kept[name] for name in kept if not name.endswith(".jpg"))
    assert sum(map(len, kept.values())) < 2_000_000
