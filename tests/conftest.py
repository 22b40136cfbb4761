"""Where the tests get a real Kafka broker from, and applications on it."""

import os
from contextlib import ExitStack

import docker
import pytest
from testcontainers.community.kafka import KafkaContainer

from ranlsh_worker.errors import UserError
from ranlsh_worker.serving import embedder
from ranlsh_worker.settings import RecordSettings
from tests.support.application import Application
from tests.support.broker import SINGLE_NODE, LocalKafka, Unavailable


def pytest_collection_modifyitems(items):
    """`-m "not broker"` is the quick tier."""
    for item in items:
        if {"broker", "start_kafka"} & set(item.fixturenames):
            item.add_marker("broker")


@pytest.fixture(scope="session")
def broker(request):
    """The address of `KAFKA_BOOTSTRAP`, else of a container, else of Kafka from Maven."""
    if address := os.environ.get("KAFKA_BOOTSTRAP"):
        return address
    if _docker_runs():
        return request.getfixturevalue("kafka_container").get_bootstrap_server()
    return request.getfixturevalue("local_kafka").address


@pytest.fixture(scope="session")
def kafka_container():
    container = KafkaContainer().with_kraft()
    for name, value in SINGLE_NODE.items():
        container.with_env(f"KAFKA_{name.upper().replace('.', '_')}", str(value))
    with container:
        yield container


@pytest.fixture(scope="session")
def start_kafka(tmp_path_factory):
    """Starts a `LocalKafka` or a subclass. Where that cannot be done, skips; in CI, fails."""
    with ExitStack() as running:

        def start(kind):
            try:
                return running.enter_context(kind(tmp_path_factory.mktemp("kafka")))
            except Unavailable as error:
                give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
                give_up(f"no Kafka broker: {error}")

        yield start


@pytest.fixture(scope="session")
def local_kafka(start_kafka):
    """A broker that a test may stop, provided that it starts it again."""
    return start_kafka(LocalKafka)


@pytest.fixture
def new_app(tmp_path):
    """Makes applications, and kills what is left of their workers afterwards."""
    apps = []

    def make(broker, **how):
        apps.append(Application(broker, tmp_path, **how))
        return apps[-1]

    yield make
    for app in apps:
        app.close()
        print(*(process.output for process in app.processes), sep="\n")  # shown for a failure


@pytest.fixture
def app(new_app, broker):
    """An application whose input has three partitions."""
    return new_app(broker)


@pytest.fixture
def narrow_app(new_app, broker):
    """An application whose input has one partition."""
    return new_app(broker, partitions=1)


@pytest.fixture
def inline_app(new_app, broker):
    """One partition, and labels that come with their records: each is learned at once."""
    return new_app(broker, partitions=1, late=False)


@pytest.fixture(scope="session")
def embedding():
    """The settings of `--embed text`. Where the embedder cannot be had, skips; in CI, fails."""
    try:
        fingerprint = embedder.load(None).fingerprint
    except UserError as error:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(str(error))
    return RecordSettings(embed=("text",), embedder_fingerprint=fingerprint)


def _docker_runs():
    try:
        return docker.from_env().ping()
    except docker.errors.DockerException:
        return False
