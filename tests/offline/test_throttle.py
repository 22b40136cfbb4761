from types import SimpleNamespace

import pytest

from ranlsh_worker.kafka.client.throttle import Throttle


def test_a_delay_after_a_window_that_was_sat_out_halves_the_rate_at_most():
    now, event = 0, SimpleNamespace(throttle_time=5)
    throttle = Throttle(SimpleNamespace(monotonic=lambda: now))
    throttle.sending(11_000_000)
    throttle.throttled(event)
    now = 11.001
    assert throttle.rate == pytest.approx(600_000, rel=0.01)
    throttle.sending(500_000)
    throttle.throttled(event)
    now = 22.001
    assert throttle.rate == pytest.approx(300_000, rel=0.01)
