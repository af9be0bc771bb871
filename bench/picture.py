"""The README's picture: the example forum's report, as if its last post were from last night."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

from harken.corpus.reading.options import ReadOptions
from harken.jobs.report import report
from harken.jobs.score import score

ROOT = Path(__file__).parent.parent
SITE = "https://forum.example/p/{id}"


def main() -> None:
    posts = pd.read_csv(ROOT / "examples/forum.csv", dtype=str)
    times = pd.to_datetime(posts.created_at, utc=True)
    posts["created_at"] = times + (pd.Timestamp.now("UTC") - pd.Timedelta(hours=3) - times.max())
    with tempfile.TemporaryDirectory() as folder:
        posts.to_csv(f"{folder}/forum.csv", index=False)
        score([f"{folder}/forum.csv"], f"{folder}/store", reading=ReadOptions(site=SITE))
        report(f"{folder}/store", f"{folder}/report.html")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 860})
            page.goto(Path(folder, "report.html").as_uri())
            page.screenshot(path=ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
