"""The forms of a record's time."""

from datetime import UTC, datetime, timedelta

import pytest

from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serde.input.times import milliseconds
from tests.support.offline import write_csv
from tests.support.records import chunk_of, settings_for


def at(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp() * 1000)


def times_of(values, timestamp=0, **options):
    chunk = chunk_of([{"kg": 1, "at": value} for value in values])
    reader = RecordReader(settings_for(time_field="at", **options))
    batch, rejections = reader.read(chunk._replace(timestamps=[timestamp] * len(values)))
    return list(map(milliseconds, batch.times)), rejections


MOMENT = at(2026, 3, 14, 9, 5, 7, 250_000)


@pytest.mark.parametrize(
    "value",
    [
        MOMENT,
        MOMENT / 1000,
        str(MOMENT * 10**6),
        "2026-03-14 09:05:07.25 UTC",
        "14/Mar/2026:11:05:07.250 +0200",
        "3/14/2026 9:05:07.25 AM",
        "20260314090507.250",
        20260314090507.25,
        20260314090507250,
        [2026, 3, 14, 9, 5, 7, 250_000_000],
        {"seconds": str(MOMENT // 1000), "nanos": 250_000_000},
        {"$date": {"$numberLong": str(MOMENT)}},
    ],
    ids=str,
)
def test_every_form_gives_the_same_moment(value):
    assert times_of([value]) == ([MOMENT], [])


def test_eight_digits_are_dates_only_if_all_are():
    assert times_of([20260314, 20260315])[0] == [at(2026, 3, 14), at(2026, 3, 15)]
    assert times_of([20260314, 20260344])[0] == [20260314000, 20260344000]


@pytest.mark.parametrize(
    ("values", "given"),
    [
        (["03/04/2026", "13/04/2026"], {}),
        (["04/03/2026", "04/13/2026"], {}),
        (["03.04.2026"], {}),
        (["04/03/2026"], {"timestamp": at(2026, 4, 3, 8)}),
        (["03/04/2026"], {"date_order": "day-first"}),
    ],
)
def test_the_order_of_day_and_month_is_found(values, given):
    assert times_of(values, **given)[0][0] == at(2026, 4, 3)


def test_an_order_that_nothing_shows_is_not_guessed():
    _, [rejection] = times_of(["03/04/2026"])
    assert "'03/04/2026'" in rejection.message
    assert "--date-order" in rejection.message


def test_a_field_without_any_time_is_refused_but_a_few_odd_values_are_not():
    _, rejections = times_of(["week 11"] * 30)
    assert [each.reason for each in rejections] == ["time"] * 30
    assert "'week 11', which is no time. --time-field reads Unix time" in rejections[0].message
    assert times_of(["week 11"] * 30 + [MOMENT]) == ([None] * 30 + [MOMENT], [])


def test_a_file_is_searched_for_a_date_that_shows_the_order(evaluated, tmp_path):
    start = datetime(2026, 3, 1)
    times = [start + timedelta(minutes=10 * n) for n in range(2000)]

    def report(form):
        rows = [{"id": n, "at": f"{time:{form}}", "kg": n % 5} for n, time in enumerate(times)]
        labels = [{"id": n, "at": f"{times[n + 1]:{form}}"} for n in range(0, 1500, 5)]
        options = ["--labels", write_csv(tmp_path / "labels.csv", labels), "--labels-value", 1]
        options += ["--default-label", 0, "--label-wait", "1h", "--time-field", "at"]
        return evaluated(rows, *options)[1]

    assert report("%d/%m/%Y %H:%M") == report("%Y-%m-%dT%H:%M")
