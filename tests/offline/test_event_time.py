"""Times that are missing or wild give way to those around them, and true ones stay."""

import pytest

from ranlsh_worker.join.event_time import EventTimes
from ranlsh_worker.join.settings import DAY, HOUR

NOW, MINUTE = 1_800_000_000_000, 60_000
OLD = [NOW - 30 * DAY + n * MINUTE for n in range(50)]


def credible(times, size, wait=HOUR):
    clock = EventTimes(wait)
    return [
        t for at in range(0, len(times), size) for t in clock.credible(times[at : at + size], NOW)
    ]


@pytest.mark.parametrize("size", [1, 7, 2000])
def test_one_old_record_does_not_age_those_of_a_fast_clock(size):
    times = credible([NOW - 2 * DAY, *[NOW + 2 * MINUTE] * 1000], size, 6 * HOUR)
    assert times == [NOW - 2 * DAY, *[NOW] * 1000]


@pytest.mark.parametrize("size", [1, 7, 21, 50])
@pytest.mark.parametrize("wild", [OLD[20] + DAY, 2 * NOW, None])
def test_in_old_data_one_wild_time_is_that_of_its_neighbours(size, wild):
    times = credible([*OLD[:20], wild, *OLD[21:]], size)
    assert times[:20] + times[21:] == OLD[:20] + OLD[21:]
    assert OLD[15] <= times[20] <= OLD[21]


@pytest.mark.parametrize("size", [1, 7, 50])
def test_a_night_without_records_is_believed(size):
    times = [*OLD[:20], *(time + 9 * HOUR for time in OLD[20:])]
    assert credible(times, size)[23:] == times[23:]


@pytest.mark.parametrize("size", [1, 7, 50])
def test_a_record_of_the_present_keeps_its_time_among_late_ones(size):
    assert credible([*OLD[:20], NOW - 1000, *OLD[20:]], size)[20] == NOW - 1000


def test_a_run_of_records_from_a_fast_clock_does_not_move_time_on():
    times = credible([*OLD[:20], *(time + DAY for time in OLD[20:32]), *OLD[32:]], 50)
    assert times[:20] + times[32:] == OLD[:20] + OLD[32:]
    assert max(times[20:32]) <= OLD[32]
