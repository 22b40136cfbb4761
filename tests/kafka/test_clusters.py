"""Secured clusters, accounts with few rights, and a schema registry that goes away."""

import re

import pytest
from confluent_kafka.admin import (
    AclBinding,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from ranlsh_worker.kafka.topics import retention
from tests.support.application import SAME_MEMBER
from tests.support.check import check
from tests.support.checker import assert_exactly_once, violations
from tests.support.lost_markers import LostMarkers
from tests.support.outputs import examples, published, settle
from tests.support.registry import ACCOUNT, avro, running_registry
from tests.support.secure_broker import SecureKafka, make_certificate
from tests.support.waiting import wait_for

PASSWORD = "correct-horse-battery"


class QuickTrimming:
    def install(self):
        retention._SECONDS_BETWEEN_ROUNDS = 0.2


@pytest.fixture(scope="module")
def kafka(start_kafka):
    return start_kafka(SecureKafka)


@pytest.fixture
def secured(new_app, kafka, tmp_path):
    """An application whose workers log in under its name. The account has no rights yet."""
    app = new_app(kafka.address, partitions=2)
    scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    account = UserScramCredentialUpsertion(app.name, scram, PASSWORD.encode())
    app.admin.alter_user_scram_credentials([account])[app.name].result()
    config = tmp_path / "client.properties"
    config.write_text(
        f"""
        security.protocol=SASL_SSL
        ssl.ca.location={kafka.certificate}
        sasl.mechanism=SCRAM-SHA-512
        sasl.username={app.name}
        sasl.password={PASSWORD}
        """
    )
    app.connection = ["--brokers", kafka.secure_address, "--kafka-config", config]
    return app


def grant(app, rights):
    def binding(kind, name, operation):
        pattern = "PREFIXED" if name.endswith(".") else "LITERAL"
        return AclBinding(kind, name, pattern, f"User:{app.name}", "*", operation, "ALLOW")

    bindings = [binding(kind, name, each) for kind, name, *many in rights for each in many]
    for answer in app.admin.create_acls(bindings).values():
        answer.result()


def least_rights(app):
    """Those of docs/operations.md without which no worker runs."""
    read = (app.state, app.pending, app.examples, app.history, *app.label_topics)
    return [
        ("TOPIC", app.name, "READ"),
        ("TOPIC", f"{app.name}.", "WRITE"),
        ("GROUP", app.name, "READ"),
        ("TRANSACTIONAL_ID", f"{app.name}.", "WRITE"),
        *(("TOPIC", topic, "READ") for topic in read),
    ]


def make_topics(app):
    app.create(app.predictions, 1)
    app.create(app.rejected, 1)
    app.create(app.pending, 2, {"retention.ms": -1})
    app.create(app.examples, 1, {"retention.ms": -1})
    for topic in (app.state, app.history):
        app.create(topic, 2, {"cleanup.policy": "compact"})


def test_an_account_that_cannot_create_topics_runs_on_those_made_for_it(secured):
    grant(secured, least_rights(secured))
    assert f"{secured.predictions} cannot be created" in secured.start().error()
    assert "cannot be created" in check(secured)["lines"]["error"]
    make_topics(secured)
    secured.send(2000)
    assert f"without Read on {secured.predictions}" in check(secured)["lines"]["warning"]
    secured.run()
    secured.send(500)
    worker = secured.start("--log-level", "debug")
    assert_exactly_once(secured)
    assert f"may not read {secured.predictions}" in worker.output
    assert "cannot check that it is compacted" in worker.output
    assert PASSWORD not in worker.output + secured.checkpoint("show")


@pytest.mark.long
def test_without_read_on_the_outputs_the_groups_offset_tells_of_a_torn_commit(secured):
    grant(secured, least_rights(secured))
    make_topics(secured)
    with secured.under_load():
        assert secured.start(*SAME_MEMBER, fault=LostMarkers(("state",))).wait() < 0
    secured.start(*SAME_MEMBER)
    assert_exactly_once(secured)


def test_an_account_that_may_create_topics_needs_no_preparation(secured):
    managing = ("TOPIC", f"{secured.name}.", "CREATE", "ALTER", "DESCRIBE_CONFIGS")
    grant(secured, [*least_rights(secured), managing])
    secured.send(500)
    assert check(secured)["ok"]
    secured.start()
    assert_exactly_once(secured)


@pytest.mark.parametrize(
    "withheld", [*range(5), *(pytest.param(n, marks=pytest.mark.long) for n in range(5, 9))]
)
def test_each_listed_right_is_needed_and_its_lack_is_named(secured, withheld):
    labels = ("--labels", secured.add_label_topic(1))
    rights = least_rights(secured)
    kind, name, operation = rights.pop(withheld)
    grant(secured, [*rights, (kind, name, "DESCRIBE")])
    make_topics(secured)
    secured.send(100)
    error = check(secured, *labels)["lines"]["error"]
    assert re.search(f"needs {operation.title()} on .*{name}", error)
    if (kind, operation) == ("TOPIC", "WRITE"):
        kind = "CLUSTER"  # so Kafka refuses a producer id to one who may write to no topic
    assert f"{kind}_AUTHORIZATION_FAILED" in secured.start(*labels).error()


@pytest.mark.long
def test_delete_is_needed_only_to_trim(secured):
    app, labels = secured, ("--labels", secured.add_label_topic(1))
    grant(app, least_rights(app))
    make_topics(app)
    app.send(500)
    report = check(app, *labels)
    assert report["ok"]
    assert f"without Delete on {app.pending}" in report["lines"]["warning"]
    trimming = (*labels, "--history", "0s")
    with app.under_load(100):  # there is nothing to trim until some checkpoints have been made
        app.start(*trimming, fault=QuickTrimming()).await_log("allow DELETE")
    settle(app)
    assert not violations(app)
    app.workers[-1].stop()

    grant(app, [("TOPIC", topic, "DELETE") for topic in (app.pending, app.examples)])
    assert "Delete" not in check(app, *labels)["lines"]["warning"]
    with app.under_load(100):
        app.start(*trimming, fault=QuickTrimming())
        wait_for(lambda: all(offset for offset, _ in examples(app)[:1]), "trimming")


def test_a_wrong_password(secured):
    worker = secured.start("-X", "sasl.password=wrong-donkey")
    assert "Check sasl.mechanism, sasl.username and sasl.password" in worker.error()
    assert "donkey" not in worker.output
    assert "sasl.password" in check(secured, "-X", "sasl.password=wrong")["lines"]["error"]


def test_a_wrong_certificate(secured, tmp_path):
    _, stranger = make_certificate(tmp_path, "stranger")
    error = secured.start("-X", f"ssl.ca.location={stranger}").error()
    assert "certificate verify failed" in error
    assert PASSWORD not in error


def test_a_registry_outage_pauses_the_worker_and_rejects_nothing(narrow_app):
    app = narrow_app
    with running_registry() as registry:
        registry.fault = 503
        url = f"http://{ACCOUNT}@127.0.0.1:{registry.server_port}"
        worker = app.start("--format", "avro", "--schema-registry", url)
        app.send((None, avro(1, id=str(n), x=n % 2, label=str(n % 2))) for n in range(300))
        worker.await_log("is paused")
        worker.await_metric("ranlsh_consumer_lag_records", 300)
        assert worker.get("/healthz")
        assert app.committed() == [0]
        registry.fault = None
        app.drain()
    kinds = [(offset, kind) for offset, (kind, *_) in published(app)[0]]
    assert kinds == [(offset, "prediction") for offset in range(300)]
    assert ACCOUNT not in worker.output
