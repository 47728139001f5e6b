"""A smoke test in Firefox, through its own Marionette protocol."""

import itertools
import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import coco, put, results

import evalkit

NAMES = ("รถจักรยานยนต์", "दुपहिया वाहन")
SETTINGS = {
    "marionette.port": 0,
    "network.proxy.type": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
# Letters without a font are all drawn as one box, so these would then be equally wide.
DRIVE = """
const done = arguments[0];
const run = () => {
  if (!("ready" in document.body.dataset)) return setTimeout(run, 20);
  const typed = document.querySelector("#threshold [data-part=threshold]");
  typed.value = "0.95";
  typed.dispatchEvent(new Event("input"));
  document.querySelector("#photos .crops.scripted button").click();
  const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `40px ${getComputedStyle(document.body).fontFamily}`;
  done({
    missed: texts("#at-missed")[0],
    crops: texts("#photos .crops.scripted .name"),
    legend: texts("#classes .chart text").slice(-2),
    tags: texts(".tag"),
    widths: [..."เณरख"].map((letter) => pen.measureText(letter).width),
  });
};
run();
"""


@contextmanager
def firefox():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("no Firefox on PATH")
    lines = (f"user_pref({json.dumps(key)}, {json.dumps(v)});" for key, v in SETTINGS.items())
    put({"profile/user.js": "\n".join(lines)})
    port = Path("profile/MarionetteActivePort")
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", "profile"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(1200):
                if port.exists() and port.read_text():
                    break
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
                yield _caller(connection.makefile("rwb"))
        finally:
            process.terminate()


def _caller(stream):
    def receive():
        length = b"".join(iter(lambda: stream.read(1) or b":", b":"))
        return json.loads(stream.read(int(length)))

    def call(command, **arguments):
        message = json.dumps([0, next(numbers), f"WebDriver:{command}", arguments]).encode()
        stream.write(b"%d:%b" % (len(message), message))
        stream.flush()
        *_, error, answer = receive()
        assert error is None
        return answer.get("value")

    numbers = itertools.count(1)
    receive()
    return call


def test_the_report_works_in_firefox_with_thai_and_devanagari_names():
    rows = [("a", name, (20 + 80 * n, 40, 30, 30)) for n, name in enumerate(NAMES)]
    put({"a.jpg": (200, 100), "t.json": coco(rows, ("a",), NAMES)})
    found = results([(*row, 0.9) for row in rows], images=("a",), classes=NAMES)
    evalkit.report("t.json", found, resamples=20)
    with firefox() as call:
        call("NewSession")
        call("Navigate", url=Path("report.html").resolve().as_uri())
        seen = call("ExecuteAsyncScript", script=DRIVE, args=[])
    assert (seen["missed"], seen["crops"], seen["legend"]) == ("2", list(NAMES), list(NAMES))
    assert set(NAMES) <= set(seen["tags"])
    if len(set(seen["widths"])) == 1:
        pytest.skip("no fonts for Thai and Devanagari")
    assert seen["widths"][0] < seen["widths"][1]
    assert seen["widths"][2] < seen["widths"][3]
