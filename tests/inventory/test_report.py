import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.inventory.streets import asset, drive, record, with_crop
from wayside.core.records import Check, Request
from wayside.inventory.outputs import write_outputs
from wayside.inventory.report.page import PLAIN_CARDS

MARKUP = "</script><img src=x onerror=document.title='run'>"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page()
        browser.close()


def test_the_report_stands_alone_and_reaches_every_card(tmp_path, page):
    out = tmp_path / "out"
    sign = with_crop(asset("traffic_sign", 5, legend=MARKUP), out, np.full((60, 40, 3), 200, np.uint8))
    sign.checks = [Check(name="rays", outcome="pass", reason="Six rays agree.")]
    sign.requests = [Request(kind="closer_crop", round=1, reason="It reads tilted.", reply="It now reads upright.")]
    bollards = [asset("cylindrical_bollard", 3 * number, 20) for number in range(PLAIN_CARDS + 150)]
    write_outputs(record(out, drive(tmp_path / "first"), [sign, *bollards], notes=[f"Skipped 1 frame: {MARKUP}"]))
    alone = shutil.copy(out / "report.html", tmp_path)

    faults, requests = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"file://{alone}")
    card = page.locator("#asset-TS-001")
    for text in (MARKUP, "Six rays agree.", "It reads tilted.", "It now reads upright."):
        expect(card).to_contain_text(text)
    assert card.locator("img").evaluate("image => image.naturalWidth") == 40
    expect(page.locator(".survey")).to_contain_text(f"Skipped 1 frame: {MARKUP}")

    page.fill("#search", "b-449")
    expect(page.locator("#cards h3")).to_have_text(["B-449"])
    page.fill("#search", "")
    page.click("[data-category=traffic_sign]")
    page.click("#fit")
    x, y = page.evaluate("[screenX(index.x[0]), screenY(index.y[0])]")
    page.click("#plan", position={"x": x, "y": y})
    expect(page.locator("#chosen h3")).to_have_text("TS-001")
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [f"file://{alone}"]
