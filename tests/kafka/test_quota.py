"""A checkpoint that takes longer than any transaction may."""

import pytest

from tests.support.application import SAME_MEMBER
from tests.support.checker import assert_exactly_once
from tests.support.traffic import wide_noise
from tests.support.wire import set_quota


@pytest.mark.long
def test_predictions_go_on_while_a_checkpoint_creeps_through_a_quota(narrow_app):
    app, narrow_app.traffic = narrow_app, wide_noise()
    app.send(150)
    app.run()
    set_quota(app.broker, app.name, 300_000)
    limited = ("-X", f"client.id={app.name}", "-X", "transaction.timeout.ms=12000")
    worker = app.start(*limited, *SAME_MEMBER)
    for _ in range(5):
        app.send(1)
        app.drain()
    assert worker.metric("ranlsh_checkpoints_total") == 0
    worker.await_metric("ranlsh_checkpoints_total")
    worker.kill()  # or its last checkpoint would creep too
    set_quota(app.broker, app.name, None)
    app.start(*SAME_MEMBER).await_ready()
    assert_exactly_once(app)
