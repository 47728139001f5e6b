"""Opening pages in headless Chromium. EVALKIT_BROWSER names the program if it is not on PATH."""

import html
import re
from contextlib import contextmanager
from pathlib import Path

from support import DEMO

INPUTS = (DEMO / "coco.json", DEMO / "baseline.json")


@contextmanager
def opened(browser, path, **settings):
    """Fails on any request, script error or alert."""
    page, trouble, address = browser.new_page(**settings), [], Path(path).resolve().as_uri()
    page.on("request", lambda r: r.url.startswith(("data:", address)) or trouble.append(r.url))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.goto(address)
    if settings.get("java_script_enabled", True):
        page.wait_for_selector("body[data-ready]")
    yield page
    page.close()
    assert trouble == []


def class_names(page):
    return page.locator("#class-table tbody tr:visible th .name").all_inner_texts()


def number_in(locator):
    return int(locator.inner_text().split()[-1].replace(",", ""))


def counts_in(root):
    """Found, missed and false alarms, of a threshold's controls or a class's row."""
    return [number_in(root.locator(f"[data-part={name}]")) for name in ("found", "missed", "false")]


def counts_of(point):
    return [point.found, point.missed, point.false_alarms]


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    download.value.save_as(download.value.suggested_filename)
    return Path(download.value.suggested_filename)


def words(text):
    return " ".join(html.unescape(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", "", text)).split())
