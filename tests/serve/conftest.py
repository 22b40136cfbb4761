from contextlib import closing

import pytest

from tests.serve.payments import OPTIONS, payment
from tests.support.application import Application
from tests.support.http import serve, start_without_input
from tests.support.waiting import wait_for


@pytest.fixture(scope="session")
def shop(broker, tmp_path_factory):
    """An application whose only source is HTTP, with its `server`, once that has learned."""
    with closing(Application(broker, tmp_path_factory.mktemp("shop"), partitions=1)) as app:
        start_without_input(app, *OPTIONS)
        app.server = server = serve(app)
        server.predict([payment(f"first-{n}", n, labelled=True) for n in range(300)])
        trial = payment("trial", 0)
        wait_for(lambda: server.predict(trial, "?record=false")["model_version"] >= 300, "learning")
        yield app
        server.stop()
