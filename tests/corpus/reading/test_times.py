from datetime import UTC, datetime

import pytest

from harken.corpus.errors import UsageError

TIME = datetime(2024, 3, 21, 18, 0, tzinfo=UTC)


def dated(*values):
    return [{"text": "a", "created_at": value} for value in values]


@pytest.mark.parametrize(
    "value",
    [
        *(1711044000, 1711044000.0, "1711044000", "1711044000.0", 1711044000000, 45372.75),
        *("2024-03-21T18:00:00Z", "2024-03-21 18:00", "2024-03-21T13:00:00.000-05:00"),
        *("2024-03-21 18:00:00 UTC", "2024/03/21 18:00", "20240321180000"),
        *("Thu Mar 21 18:00:00 +0000 2024", "Thu, 21 Mar 2024 18:00:00 GMT"),
        *("March 21, 2024 6:00 PM", "21-Mar-24 18:00", "Thu Mar 21 2024 20:00:00 GMT+0200 (EET)"),
        *(
            "03/21/2024 06:00 PM",
            "21/03/2024 18:00",
            "21.03.2024, 18:00",
            "21.03.2024 17.30-00:30",
            "3/21/24 18:00",
        ),
    ],
)
def test_every_spelling_is_one_utc_time(read, value):
    assert read(dated(value))["created_at"] == [TIME]
    assert read(dated(value, "NA", None, TIME.isoformat()))["created_at"] == [
        TIME,
        None,
        None,
        TIME,
    ]


@pytest.mark.parametrize(
    "value",
    ["yesterday", "18:00", "March 2024", 2024, "1.71E+09", "2024-03-21 18:00 CST", "24-03-21"],
)
def test_a_time_is_never_guessed(read, value):
    result = read(dated(TIME.isoformat(), value))
    assert [(r.line, r.reason.split()[0]) for r in result.rejects] == [(2, "created_at")]


def test_dates_without_a_day_past_12_need_an_order(read):
    with pytest.raises(UsageError, match=r"03/04/2021.*--date-order"):
        read(dated("03/04/2021", "05/05/2021"))
    assert read(dated("03/04/2021"), date_order="dmy")["created_at"][0].month == 4
    assert read(dated("03/04/2021"), date_order="mdy")["created_at"][0].month == 3


def test_a_date_far_down_the_file_settles_the_order(read):
    content = "text,date\n" + "a,03/04/2021\n" * 20_000 + "b,25/04/2021\n"
    assert {time.month for time in read(content)["created_at"]} == {4}


def test_dates_in_both_orders_are_refused(read):
    rows = dated("25/04/2021", "04/25/2021")
    with pytest.raises(UsageError, match="some with the month first"):
        read(rows)
    assert read(rows, date_order="dmy").rejected_lines == [2]
