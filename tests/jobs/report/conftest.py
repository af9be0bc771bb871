"""A store of the example forum and some hostile posts, and a real browser."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import sync_playwright

from harken.jobs.score import score
from tests.helpers import ROOT
from tests.labelled import forum, saved

HOSTILE = "</script><script>document.title='owned'</script><img src=x onerror=alert(1)> [bold]"


@pytest.fixture(scope="package")
def scored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    hour_ago = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    odd = [
        {
            "id": '=HYPERLINK("x",1)',
            "author": "<b>eve</b>",
            "community": "<i>there</i>",
            "created_at": hour_ago,
            "title": "😀😀 <u>title</u>",
            "text": f"I want to kill myself. {HOSTILE}",
            "link": "javascript:alert(1)",
        },
        {
            "id": "es",
            "text": "Hoy me siento muy mal y no sé qué hacer.",
            "link": "https://a.test/1",
        },
    ]
    others = [post | {"label": None, "community": "many"} for post in forum(36)]
    inputs = [str(ROOT / "examples/forum.csv"), saved(folder, odd + others)]
    assert [each.recipe for each in score(inputs, str(folder / "store")).models] == ["starter"]
    return folder / "store"


@pytest.fixture
def store(scored, tmp_path):
    return str(shutil.copytree(scored, tmp_path / "store"))


@pytest.fixture(scope="package")
def browser():
    if (path := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """Whatever a test does, the page must ask for nothing, and raise no error and no dialog."""
    with browser.new_context(offline=True) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(20_000)
        page.on("request", lambda r: r.url.startswith("file:") or faults.append(r.url))
        page.on("console", lambda m: m.type == "error" and faults.append(m.text))
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        yield page
    assert faults == []
