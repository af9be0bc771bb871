"""The page in headless Chromium."""

import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harken.jobs.report import report
from harken.jobs.score import score
from harken.jobs.train import train
from harken.jobs.training.options import LabelOptions
from tests.jobs.report.conftest import HOSTILE
from tests.jobs.report.helpers import copies, shown
from tests.labelled import PHRASES, forum, saved


def show(page, store, **options):
    out = Path(store).with_name("report.html")
    summary = report(store, str(out), **options)
    page.goto(out.as_uri())
    return summary


def card(page, own):
    while page.locator(".more:visible").count():
        page.locator(".more:visible").first.click()
    return page.locator(f"article[data-id='{own}']")


def ids(page, lane="[data-lane]"):
    return page.locator(f"{lane} article").evaluate_all("all => all.map(each => each.dataset.id)")


def download(page, folder):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path := folder / started.value.suggested_filename)
    return str(path)


def test_a_card_shows_why_and_whether_anyone_came(page, store):
    show(page, store)
    assert Path(store).with_name("report.html").stat().st_mode & 0o777 == 0o600
    assert "neither a diagnosis nor a crisis service" in page.inner_text("#purpose")
    long = card(page, "113")
    assert "113" in ids(page, ".red") and "es" in ids(page, ".unsure")
    assert long.locator("mark").inner_text().startswith("The truth is that I feel hopeless")
    assert "repainted" not in long.inner_text() and "No reply from others" in long.inner_text()
    assert long.locator(".emotions").inner_text() and "days ago" in long.inner_text()
    long.locator(".whole").click()
    assert "repainted the shed" in long.inner_text()
    assert "Someone has replied" in card(page, "121").inner_text()
    assert card(page, "es").locator("a").get_attribute("href") == "https://a.test/1"
    risks = page.locator(".lane.red article").evaluate_all("all => all.map(c => c.post.risk)")
    assert risks == sorted(risks, reverse=True) and len(ids(page, ".green")) == 10
    assert "tough-times" in page.inner_text(".counts >> nth=1")


def test_markup_stays_text(page, store):
    show(page, store)
    page.fill("#search", "onerror")
    [own] = page.locator("article").all()
    assert HOSTILE in own.locator(".text").inner_text() and "<b>eve</b>" in own.inner_text()
    assert own.locator("h3 mark").inner_text() == "😀😀 <u>title</u>"
    assert page.locator("img, i, u, article b, article a").count() == 0
    assert page.title() == "Morning queue · Harken"


def test_search_filters_and_keys(page, store):
    show(page, store)
    page.keyboard.press("/")
    page.keyboard.type("ASHGROVE friends")
    assert ids(page) == ["128"]
    page.keyboard.press("Enter")
    for key in "2h":
        page.keyboard.press(key)
    assert page.locator("[aria-pressed=true]").all_inner_texts() == ["amber", "Handled"]
    page.fill("#search", "")
    page.select_option("#community", "tough-times")
    assert "121" in ids(page) and "128" not in ids(page)
    page.check("#unanswered")
    assert "113" in ids(page) and "121" not in ids(page)
    page.reload()
    for key in "jjjjjjjk":
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.dataset.id") == ids(page, ".red")[5]
    page.keyboard.press("n")
    assert page.evaluate("document.activeElement.dataset.id") == ids(page, ".amber")[0]


def test_marks_outlast_a_reload_and_reach_the_next_report(page, store, tmp_path):
    before = show(page, store)
    card(page, "113").locator(".handle").click()
    card(page, '=HYPERLINK("x",1)').locator("[value=amber]").click()
    show(page, store)
    assert card(page, "113").count() == 0 and '=HYPERLINK("x",1)' in ids(page, ".amber")
    page.check("#handled")
    assert "done" in card(page, "113").get_attribute("class")
    labels = download(page, tmp_path / "labels")
    assert '"\'=HYPERLINK(""x"",1)"' in Path(labels).read_text(encoding="utf-8-sig")
    after = report(store, str(tmp_path / "other.html"), labels=[str(tmp_path / "labels")])
    assert after.lanes["red"] == before.lanes["red"] - 2
    assert after.lanes["amber"] == before.lanes["amber"] + 1


def test_escape_clears_the_search_and_no_filter_hides_red_posts_unsaid(page, store):
    copies(store, "103", rows=[{"id": "lol", "parent": "128", "author": "pell"}])
    red = show(page, store).lanes["red"]
    page.fill("#search", "no such words")
    assert page.inner_text("nav .red b") == f"0 of {red}"
    assert f"hide {red} of the most urgent" in page.inner_text("#filtered")
    page.keyboard.press("Escape")
    assert page.input_value("#search") == "" and page.inner_text("nav .red b") == str(red)
    page.select_option("#community", "many")
    page.click("#clear")
    page.check("#unanswered")
    assert page.inner_text("nav .red b") == str(red) and page.is_hidden("#filtered")
    assert "Someone has replied" in card(page, "128").inner_text()


@pytest.mark.parametrize("width", [360, 1280])
def test_buttons_keep_their_places_and_a_double_tap_counts_once(page, store, width):
    page.set_viewport_size({"width": width, "height": 740})
    show(page, store)
    own = card(page, "128")
    for pressed in (own.locator(".called"), own.locator(".handle")):
        pressed.scroll_into_view_if_needed()
        before = [button.bounding_box() for button in own.locator(".actions button").all()]
        pressed.dblclick()
        assert [button.bounding_box() for button in own.locator(".actions button").all()] == before
    assert own.locator("[aria-pressed=true]").all_inner_texts() == ["red", "Handled"]


def test_a_post_raised_in_the_page_goes_to_the_top_and_is_never_lost(page, store, tmp_path):
    show(page, store)
    raised = ids(page, ".green")[0]
    card(page, raised).locator("[value=red]").click()
    page.reload()
    assert ids(page, ".red")[0] == raised and "Raised by hand" in card(page, raised).inner_text()
    assert card(page, raised).locator(".called").inner_text() == "red"
    labels = [download(page, tmp_path)]
    next_month = datetime.now(UTC) + timedelta(days=30)
    page.clock.set_fixed_time(next_month)
    show(page, store, since=next_month)
    assert f"did not mark them handled: {raised}." in page.inner_text("#notices")
    show(page, store, since=next_month, labels=labels)
    assert ids(page, ".red")[0] == raised and "You raised" not in page.inner_text("#notices")


def test_two_moderators_and_the_newest_decision(page, browser, store, tmp_path):
    def save(moderator, name):
        Path(download(moderator, tmp_path)).rename(folder / name)
        return shown(store, labels=[str(folder)])[0]

    folder = tmp_path / "labels"
    folder.mkdir()
    with browser.new_context(offline=True) as context:
        other = context.new_page()
        show(page, store)
        show(other, store)
        card(page, "128").locator("[value=green]").click()
        save(page, "labels.csv")
        card(other, "128").locator("[value=red]").click()
        save(other, "labels (1).csv")
        card(page, "113").locator("[value=amber]").click()
        card(page, "113").locator(".handle").click()
        posts = save(page, "labels (2).csv")
        assert posts["128"]["lane"] == "red" and "113" not in posts

    card(page, "113").locator(".handle").click()
    assert save(page, "a.csv")["113"]["lane"] == "amber"
    card(page, "113").locator("[value=amber]").click()
    assert save(page, "0.csv")["113"]["lane"] == "red"

    # The first browser still holds its green, which is older than the other's red.
    show(page, store, labels=[str(folder)])
    assert card(page, "128").locator("[aria-pressed=true]").inner_text() == "red"
    # Neither a slow clock nor the undoing of a slip loses a decision.
    page.clock.set_fixed_time(datetime.now(UTC) - timedelta(days=1))
    card(page, "128").locator("[value=amber]").click()
    assert save(page, "1.csv")["128"]["lane"] == "amber"
    card(page, "128").locator("[value=amber]").click()
    assert save(page, "2.csv")["128"]["corrected"] == "red"


def test_marks_that_the_first_release_left_in_a_browser_keep_their_time(page, store, tmp_path):
    show(page, store)
    page.evaluate("""() => {
        const left = {113: {handled: true}, 128: {label: "amber"}, es: {}};
        for (const post of data.posts.filter((each) => each.id in left)) {
            const own = {...left[post.id], at: Date.UTC(2026, 0, 2), raised: false};
            localStorage.setItem(keyOf(post), JSON.stringify(own));
        }
    }""")
    page.reload()
    assert card(page, "113").count() == 0 and "128" in ids(page, ".amber")
    card(page, "128").locator(".handle").click()
    with Path(download(page, tmp_path)).open(encoding="utf-8-sig") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    then = "2026-01-02T00:00:00.000Z"
    assert (rows["113"]["label_decided_at"], rows["113"]["handled_decided_at"]) == ("", then)
    assert rows["128"]["label_decided_at"] == then != rows["128"]["handled_decided_at"]
    assert (rows["es"]["label"], rows["es"]["label_decided_at"]) == ("", then)


def test_from_corrections_to_a_retrained_model(page, store, tmp_path, monkeypatch):
    show(page, store)
    truth = {post["id"]: post["label"] for post in forum(36)}
    card(page, "113")
    marked = [own for own in ids(page) if own in truth]
    for own in marked:
        card(page, own).locator(f"[value={truth[own]}]").click()
    for own in (calm := [own for own in ids(page, ".green") if own not in truth]):
        card(page, own).locator(".called").click()
    options = LabelOptions([download(page, tmp_path)])
    summary = train([store], str(tmp_path / "model"), labels=options)
    assert (summary.metrics.examples, summary.account.encoded) == (len(marked) + len(calm), 0)
    assert summary.current.recipe == "starter"
    assert summary.current.examples == summary.metrics.examples
    assert "The store's current model, starter" in str(summary) and not summary.current.is_beaten
    assert score([], store).models[0].recipe == "starter"
    [note] = score([], store, models=[summary.out]).notes
    assert "did not do better on held-out labels" in note
    # Trained into the folder of the model in use, a model that is no better goes beside it.
    again = train([store], summary.out, recipe="tfidf", labels=options)
    assert again.out == f"{summary.out}/candidate"
    assert "cannot be compared" in " ".join(again.account.notes)
    show(page, store)
    assert "with the model auto" in page.inner_text("header")


def test_a_phone_needs_no_sideways_scrolling_and_an_old_page_says_so(page, store):
    page.set_viewport_size({"width": 360, "height": 740})
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=3))
    show(page, store)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "This page is stale" in page.inner_text("#notices")
    page.mouse.wheel(0, 1500)
    assert page.locator("nav .amber").bounding_box()["y"] >= 0


def test_an_author_whose_mood_drops_is_listed_with_a_chart_and_no_other(page, store, tmp_path):
    calm, low = PHRASES["green"] * 3, [*PHRASES["amber"], *PHRASES["red"]]
    writing = {"<i>falls</i>": calm + low, "steady": calm + calm, "rises": low + calm}
    posts = [
        {"id": f"{name}{n}", "author": name, "text": text, "position": n}
        for name, texts in writing.items()
        for n, text in enumerate(texts)
    ]
    score([saved(tmp_path, posts)], store)
    assert report(store, str(tmp_path / "page.html")).authors == 1
    page.goto((tmp_path / "page.html").as_uri())
    [card] = page.locator(".authors .card").all()
    assert card.locator("h3").inner_text() == "<i>falls</i>"
    assert "Risk is rising · Mood has dropped" in card.inner_text()
    heights = [float(dot.get_attribute("cy")) for dot in card.locator("circle").all()]
    assert len(heights) == 15 and max(heights[:9]) < min(heights[9:])
    assert card.locator(".moment").count() >= 1
    card.get_by_role("button").click()
    assert all("falls" in about for about in page.locator("article .about").all_inner_texts())
    later = datetime.now(UTC)
    assert report(store, str(tmp_path / "page.html"), since=later).authors == 0
