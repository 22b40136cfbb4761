import pytest

from tests.release import recording

pytest.register_assert_rewrite("tests.release.oracle")


@pytest.fixture
def restored(new_app, broker):
    """Makes an application from a recording. Its state goes afterwards, or it could pass for the
    learner of another test's follower."""
    apps, renamed = [], {}

    def restore(recorded):
        apps.append(app := new_app(broker, partitions=len(recorded["topics"][""]["ends"])))
        recording.restore(app, recorded, renamed)
        return app

    yield restore
    for app in apps:
        app.close()
        app.delete(app.state)
