"""The report and the Space, in Chromium."""

import runpy
import shutil
from pathlib import Path

import pytest
import toy

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        page.outside = []

        def refuse(route):
            page.outside.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(("file:", "data:", "http://127.0.0.1")), refuse)
        yield page
        browser.close()


def test_the_report(page, cli, trained, tmp_path):
    test = toy.write_tsv(tmp_path / "a.tsv", [*toy.pairs(20), (f"cat {MARKUP} dog.", MARKUP)])
    assert cli("compare", test, "-m", trained / "checkpoint-70", "-o", tmp_path / "a.html")[0] == 0
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto((tmp_path / "a.html").as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    assert page.locator("tbody tr").count() == 8
    assert MARKUP in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert page.outside == []


def test_the_space(page, translator):
    from playwright.sync_api import expect

    app = runpy.run_path(Path(__file__).parents[1] / "examples/space/app.py")["build"](translator)
    _, address, _ = app.launch(prevent_thread_lock=True)
    try:
        assert address.startswith("http://127.0.0.1:")
        page.goto(address)
        for text, where, shown in [
            (f"cat sees dog. {MARKUP}", "#ours", f"小猫看见小狗。 {MARKUP}"),
            ("a" * 1001, "body", "Enter from 1 to 1,000 characters"),
        ]:
            page.locator("textarea").first.fill(text)
            page.get_by_role("button", name="Translate").click()
            expect(page.locator(where)).to_contain_text(shown, timeout=30_000)
        assert page.locator("img[src=x]").count() == 0
        page.locator("textarea").first.fill("dog sees cat.")
        page.get_by_label("Glossary").fill("cat = 貓咪")
        page.get_by_role("button", name="Translate").click()
        expect(page.locator("#ours")).to_contain_text("小狗看见貓咪。", timeout=30_000)
        expect(page.locator("#plain")).to_contain_text("小狗看见小猫。")
    finally:
        app.close()
