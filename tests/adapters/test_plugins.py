import json
import os
import re
import subprocess
import sys

import pytest
from support import DEMO, ROOT, coco, put, refusal

import evalkit
from evalkit.adapters import registry


def test_the_manuals_plugin_installs_and_runs_beside_a_broken_one():
    blocks = dict(
        re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / "docs/plugins.md").read_text("utf-8"))
    )
    put(
        {
            "p/evalkit_bars.py": blocks["python"],
            "p/pyproject.toml": blocks["toml"] + 'faulty = "no_such_module:X"\n',
        }
    )
    install = "-m pip install -q --no-deps --no-index --no-build-isolation --target site ./p"
    subprocess.run([sys.executable, *install.split()], check=True)

    def run(*words):
        command = [sys.executable, "-m", "evalkit", *map(str, words)]
        return subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": "site"}
        )

    listed = run("formats")
    assert re.search(r"bars +read, write +Boxes between bars \(plugin\)", listed.stdout)
    assert "faulty failed to load: ModuleNotFoundError" in listed.stderr
    assert run("convert", DEMO / "voc", "t.bars", "--to", "bars", "--verify").returncode == 0
    result = json.loads(
        run(
            "evaluate", "t.bars", DEMO / "baseline.json", "--names", DEMO / "data.yaml", "--json"
        ).stdout
    )
    assert result["map"] == pytest.approx(
        evalkit.evaluate(DEMO / "coco.json", DEMO / "baseline.json").map
    )
    assert "broken-plugin" in [notice["code"] for notice in result["notices"]]
    put({"bad.bars": "#boxes\na|cat|1|2|x|4|"})
    assert "bad.bars:2" in run("check", "bad.bars").stdout


@pytest.fixture
def register(monkeypatch):
    evalkit.formats()
    monkeypatch.setattr(registry, "_plugins", dict(registry._plugins))
    monkeypatch.setattr(registry, "_broken", {})
    return lambda name, recognise, read: evalkit.register(
        evalkit.Format(name, "", ("json",), recognise, read)
    )


def test_a_registered_dialect_wins_over_the_built_in_format(register):
    put({"x.json": coco([]) | {"dialect": 1}, "y.json": coco([])})
    register(
        "dialect",
        lambda file: "dialect" in file.head,
        lambda source: evalkit.Collector(source).dataset(),
    )
    assert (evalkit.read("x.json").format, evalkit.read("y.json").format) == ("dialect", "coco")
    assert "not written" in refusal(evalkit.convert, "y.json", "z", "dialect")
    with pytest.raises(ValueError, match="built-in"):
        register("coco", bool, bool)


def test_a_plugin_that_crashes_is_reported(register):
    put({"x.json": coco([])})
    register("clumsy", lambda file: 1 / 0, lambda source: {}["key"])
    assert evalkit.read("x.json").notices[0].examples == ("clumsy",)
    assert "the clumsy plugin failed: KeyError" in refusal(evalkit.read, "x.json", "clumsy")
