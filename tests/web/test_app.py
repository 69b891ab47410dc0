"""The app as `wayside serve` runs it, in headless Chromium."""

import shutil
import time

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.inspector.street import PLANTED, small_street
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.evals.benchmarks.inspector import served
from wayside.inventory.store import Inventory
from wayside.knowledge_base.exemplars import real_exemplars
from wayside.web.server import serve

PATIENCE_S = 120
expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return small_street(tmp_path_factory.mktemp("street"))


@pytest.fixture(scope="module")
def address(street):
    with served(street) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def page(browser, address):
    page, requests, faults = browser.new_page(base_url=address), [], []
    page.set_default_timeout(PATIENCE_S * 1000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.close()
    assert [url for url in requests if not url.startswith((address, "data:", "blob:"))] == []
    assert faults == []


def visit(page, path):
    page.goto(path)
    page.wait_for_function("window.did_handshake")


def test_an_answer_lights_up_on_the_map_and_leads_to_the_asset(page):
    visit(page, "/")
    canvas = page.locator("canvas.assets")
    expect(canvas).to_have_attribute("data-drawn", "8")
    page.get_by_text("traffic sign (2)").click()
    expect(canvas).to_have_attribute("data-drawn", "6")
    page.get_by_placeholder("Ask a question").fill("how many bins are full")
    page.keyboard.press("Enter")
    expect(page.locator(".answered")).to_contain_text("1 trash bin: TB-1.")
    expect(canvas).to_have_attribute("data-lit", "1")
    page.locator(".leaflet-container").click()  # the answer is now in the middle
    page.get_by_text("Open this asset").click()
    expect(page.locator(".title")).to_have_text("TB-1")


def test_a_correction_is_stored_with_its_author_and_becomes_an_exemplar(page, street):
    visit(page, "/asset?id=TS-1")
    page.wait_for_function("[...document.images].filter(image => image.naturalWidth).length == 3")
    expect(page.get_by_text("200 points")).to_be_visible()
    page.get_by_label("Your name").fill("tester")
    page.get_by_role("button", name="Correct (c)").click()
    page.locator(".q-select", has_text="condition").click()
    page.get_by_role("option", name="damaged").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("tester: attribute condition to damaged")).to_be_visible()
    (made,) = Inventory(street).corrections("TS-1")
    assert (made.who, made.value) == ("tester", "damaged")

    deadline = time.monotonic() + PATIENCE_S
    (street / "kb").mkdir(exist_ok=True)
    while not (exemplars := real_exemplars(Settings(kb=street / "kb"))) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert [exemplar.labels for exemplar in exemplars] == [{"condition": "damaged"}]
    visit(page, "/orders")
    expect(page.locator("tbody tr").first).to_contain_text("MH-1")
    expect(page.locator("tbody")).to_contain_text("TS-1")


def test_the_queue_is_worked_from_the_keyboard_most_doubtful_first(page, street):
    visit(page, "/review")
    for shown, key in [("TB-2", "j"), ("TB-1", "k"), ("TB-2", "a"), ("TB-1", "r"), ("TC-1", "n")]:
        expect(page.locator(".title")).to_have_text(shown)
        page.keyboard.press(key)
    page.get_by_label("x", exact=True).fill("61")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.keyboard.press("m")
    page.get_by_role("button", name="traffic cone, 1.0 m away").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    made = [correction.kind for correction in Inventory(street).corrections() if correction.asset_id != "TS-1"]
    assert made == ["accept", "reject", "add", "merge"]


def test_a_registers_text_stays_text(page):
    visit(page, "/asset?id=TS-2")
    expect(page.get_by_text(PLANTED)).to_be_visible()


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("map.json", {}, 200),
        ("map.json", {"Host": "other.test"}, 403),
        ("map.json", {"Origin": "http://other.test"}, 403),
        ("_nicegui_ws/socket.io/?EIO=4&transport=polling", {"Origin": "http://other.test"}, 403),
        ("picture?path=evidence/crop.jpg", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        ("picture?path=evidence/crop.jpg", {}, 200),
        ("picture?path=inventory.db", {}, 404),
        ("picture?path=../outside.jpg", {}, 404),
    ],
)
def test_only_its_own_pages_reach_only_its_own_files(address, street, path, headers, status):
    shutil.copy(street / "evidence" / "crop.jpg", street.parent / "outside.jpg")
    assert httpx.get(address + path, headers=headers, trust_env=False).status_code == status


def test_a_token_is_needed_beyond_loopback_and_is_checked(street):
    with pytest.raises(WaysideError, match="Give --token"):
        serve(street, host="0.0.0.0")
    with (
        served(street, "--token", "a-long-enough-secret") as address,
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        assert [client.get(path).status_code for path in ("map.json", "?token=wrong")] == [401, 401]
        assert [client.get(path).status_code for path in ("?token=a-long-enough-secret", "map.json")] == [303, 200]
