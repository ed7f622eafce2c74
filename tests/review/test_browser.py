"""The report and the review page, in Chromium."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from hostile import SCRIPT, hostile_traffic
from playwright.sync_api import expect, sync_playwright
from receivers import program
from traffic import host, scan

from netsentinel import analyze
from netsentinel.store import Store


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Whatever fails to load, or breaks the page's own policy, fails the test."""
    page, errors = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", errors.append)
    yield page
    page.close()
    assert errors == []


@contextmanager
def reviewing(state, page):
    command = [sys.executable, "-m", "netsentinel", "review", "--state", state]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1]
            page.goto("about:blank")  # it may still be loading its icon
        finally:
            server.terminate()


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def ranking(page):
    return [row.get_attribute("data-id") for row in page.locator(".row").all()]


def test_a_label_by_keyboard_changes_the_ranking_and_undo_restores_it(page, sample, tmp_path):
    first, second, *rest = ids = [each.id for each in analyze(sample, state=tmp_path).incidents]
    with reviewing(tmp_path, page) as url:
        page.goto(url)
        assert ranking(page) == ids
        page.keyboard.type("jjk")
        press(page, "b")
        assert ranking(page) == [second, *rest]
        expect(page.get_by_role("status")).to_contain_text("It has left place 1")
        expect(page.locator(".moved .trust .fell").first).to_be_visible()
        expect(page.locator(".current")).to_have_attribute("data-id", second)
        press(page, "u")
        assert ranking(page) == ids

        page.goto(url)
        page.keyboard.press("j")
        press(page, "Enter")
        page.keyboard.type("nmaybe a bot\n")  # none of these letters is a verdict, and nor is Enter
        press(page, "m")
    with Store(tmp_path) as store:
        assert [label[:3] for label in store.labels.given()] == [(first, True, "maybe a bot")]


def test_the_keys_stay_with_a_lead_as_it_rises(page, lab):
    faint = [p for n in range(3) for p in scan(range(1, 20 - n), pace=20, client=host(n), server=f"10.{n + 1}.0.1")]
    *others, last = (each.id for each in lab.analyze(faint).leads)
    with reviewing(lab.out, page) as url:
        page.goto(url)
        page.keyboard.type("jjj")
        press(page, "m")
        assert others and ranking(page) == [last, *others]
        expect(page.locator(".current")).to_have_attribute("data-id", last)


def test_the_queue_moves_on_after_an_allowlist_entry(page, sample, tmp_path):
    analyze(sample, state=tmp_path)
    with reviewing(tmp_path, page) as url:
        page.goto(url + "queue")
        asked = page.locator("article").get_attribute("id")
        page.keyboard.type("aOur probe")
        press(page, "Enter")
        expect(page.get_by_role("status")).to_contain_text("Allowed")
        expect(page.locator(f'article[id="{asked}"]')).to_have_count(0)
    result = analyze(sample, state=tmp_path)
    assert asked not in [each.id for each in result.incidents] and list(result.allowed) == ["Our probe"]


def test_a_script_in_a_dns_name_stays_text(browser, lab):
    (incident,) = (each for each in lab.analyze(hostile_traffic()).incidents if each.query)
    page = browser.new_page(bypass_csp=True)  # escaping must hold by itself
    with reviewing(lab.out, page) as url:
        page.goto(f"{url}incidents/{incident.id}")
        page.get_by_label("Note").fill(SCRIPT)
        page.get_by_role("button", name="Malicious").click()
        page.wait_for_url("**labelled*")
        for address in (page.url, (lab.out / "report.html").as_uri(), f"{url}labels", f"{url}host?host={SCRIPT}"):
            page.goto(address)
            assert SCRIPT in page.inner_text("main") and page.title() != "run"
            assert page.locator("main script, img").count() == 0
    page.close()


@pytest.mark.parametrize("width", [360, 1280])
def test_every_page_fits_the_window_and_asks_nobody_else(page, sample, tmp_path, width):
    incident = analyze(sample, tmp_path).incidents[1]
    asked, report = [], (tmp_path / "report.html").as_uri()
    page.set_viewport_size({"width": width, "height": 800})
    page.on("request", lambda request: asked.append(request.url))
    with reviewing(tmp_path, page) as url:
        for address in (
            report,
            *(url + path for path in ("", "queue", "detectors", "labels", f"incidents/{incident.id}")),
        ):
            page.goto(address)
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate("getComputedStyle(document.body).marginTop") == "0px"  # the styles have applied
    assert all(each.startswith((url, report)) for each in asked)
