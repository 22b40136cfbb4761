"""These tests hold today's code to what the release promised. They use nothing but the `ranlsh`
command, its topics and metrics, and the library's public names.

Today may add to what they list. Changing or removing an entry breaks a program that someone has.
"""

import os

import pytest

from tests.offline.conftest import cli  # noqa: F401
from tests.release.released import NotInHistory, Release

pytest.register_assert_rewrite("tests.release.oracle", "tests.release.shapes")


@pytest.fixture(scope="session")
def release(pytestconfig):
    """The release's own code. Where git lacks it, skips; in CI, fails."""
    try:
        return Release.from_git(pytestconfig.cache.mkdir("release"))
    except NotInHistory as error:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(str(error))
