"""The page of a report, in headless Chromium. A missing browser is a failure."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import report_samples as samples
from report_samples import Written

FAINTEST = (Path(__file__).parent / "contrast.js").read_text()


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert found, "no Chromium on the path"
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=found)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a report with every fold open, and checks that the page asks for nothing and reports no error."""
    context, events = browser.new_context(offline=True), []

    def opened(written):
        url, page = Path(written.report.html).absolute().as_uri(), context.new_page()
        page.on("request", lambda request: request.url == url or events.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, events.append)
        page.goto(url)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        return page

    yield opened
    context.close()
    assert events == []


def test_the_page_shows_the_line_the_ir_the_pipeline_the_curves_and_the_versions(visit):
    page = visit(Written(samples.complete()))
    assert page.locator("#failure mark").inner_text().strip() == "result = jax.jit(step)(weights)"
    before, after = page.locator("#ir .pair pre").all_inner_texts()
    assert (before.strip(), after.strip()) == (samples.MODULE.strip(), samples.REDUCED_MODULE.strip())
    assert page.locator(".pipeline .guilty").first.inner_text().split() == ["algsimp", "GUILTY"]
    assert page.locator(".pipeline.all li").count() == 22
    boxes = [each.bounding_box() for each in page.locator(".curve .steps").all()]
    assert [box["width"] > 300 and box["height"] > 50 for box in boxes] == [True, True]
    strip = [
        (each.inner_text().split()[0], each.get_attribute("class"))
        for each in page.locator(".releases li").all()
    ]
    assert strip == [("0.5.0", "passes"), ("0.6.2", "same"), ("0.7.0", "different"), ("0.8.0", "passes")]


def test_the_page_reads_light_dark_and_narrow(visit):
    page, brightness = visit(Written(samples.complete())), {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        ratio, text = page.evaluate(FAINTEST)
        assert ratio >= 4.5, text
        brightness[scheme] = int(
            re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]
        )
    assert brightness["dark"] < 50 < 200 < brightness["light"]
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_hostile_text_stays_text(visit):
    page = visit(Written(samples.hostile(), with_source=True))
    assert page.locator("script, img, iframe, [onerror]").count() == 0
    assert page.locator(".error pre").inner_text().startswith(samples.HOSTILE.partition("\n")[0])
    assert page.title().startswith("Failed assertion in algsimp```")
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_policy_would_stop_what_slipped_through(browser):
    path = Path(Written(samples.complete()).report.html)
    path.write_text(path.read_text().replace("<main>", "<main><script>document.title = 'ran'</script>"))
    page = browser.new_page(offline=True)
    page.goto(path.absolute().as_uri())
    assert page.title().startswith("Failed assertion")
    page.close()
