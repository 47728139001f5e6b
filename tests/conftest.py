import os
import shutil

import pytest
from support import DEMO, cli

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("EVALKIT_BROWSER", ""), "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("no Chromium on PATH or in EVALKIT_BROWSER")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The report on the demo's baseline."""
    path = tmp_path_factory.mktemp("demo") / "report.html"
    inputs = DEMO / "coco.json", DEMO / "baseline.json"
    cli("report", *inputs, "-o", path, "--groups", DEMO / "groups.csv")
    return path
