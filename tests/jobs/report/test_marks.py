"""Which decision stands, when files with and without times disagree."""

from tests.helpers import write
from tests.jobs.report.helpers import shown

UNTIMED = "source,kind,id,text_mark,label,handled"


def untimed(day, label="", handled=""):
    """A file as the first release's page downloaded it."""
    return f"labels-2026-01-0{day}T090000.csv", f"{UNTIMED}\ntable,post,121,,{label},{handled}\n"


def timed(day, label):
    content = f"{UNTIMED},label_decided_at\ntable,post,121,,{label},,2026-01-0{day}T09:00:00Z\n"
    return f"{day}.csv", content


def by_hand(label):
    return f"my-{label}.csv", f"id,label\n121,{label}\n"


def test_the_decision_that_stands(store, tmp_path):
    called = shown(store)[0]["121"]["lane"]
    cases = [
        ([untimed(1, "green"), untimed(2, "red"), untimed(3, "green")], "red", ""),
        ([untimed(1, "red"), untimed(2, "amber")], "red", "more urgent stands"),
        ([untimed(1, "amber", "no"), untimed(2, "amber", "yes")], "amber", "more urgent stands"),
        ([untimed(1, "red"), timed(2, "amber")], "amber", ""),
        ([timed(1, "amber"), untimed(2, "red")], "red", "more urgent stands"),
        ([timed(1, "red"), untimed(2, "amber")], "red", ""),
        ([untimed(1, "red"), timed(2, "")], called, ""),
        ([untimed(1, "red"), by_hand("amber")], "amber", ""),
        ([by_hand("red"), by_hand("unsure")], called, ""),
        ([timed(1, "red"), by_hand("amber")], "red", "1 labels with no time gave way"),
    ]
    for files, lane, notice in cases:
        labels = [str(write(tmp_path / name, content)) for name, content in files]
        posts, notices = shown(store, labels=labels)
        assert posts["121"]["lane"] == lane, files
        assert notice in notices and bool(notice) == bool(notices), files
