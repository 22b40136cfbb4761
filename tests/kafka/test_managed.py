"""A broker that behaves as managed ones do: Confluent Cloud's limits, and MSK's tokens."""

import os
import time
from dataclasses import dataclass

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from confluent_kafka import KafkaException
from confluent_kafka.admin import ConfigResource

from tests.support.checker import assert_exactly_once
from tests.support.managed_broker import ManagedKafka
from tests.support.wire import produce_raw


@pytest.fixture(scope="module")
def kafka(start_kafka):
    return start_kafka(ManagedKafka)


@dataclass
class Credentials:
    """Made up, and the only ones that the worker's process can find."""

    key: str | None = "MADEUPKEY"
    token_seconds: int = 900

    def install(self):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        files = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG")
        os.environ |= dict.fromkeys(files, os.devnull) | {"AWS_EC2_METADATA_DISABLED": "true"}
        if self.key:
            os.environ |= {"AWS_ACCESS_KEY_ID": self.key, "AWS_SECRET_ACCESS_KEY": "made-up"}
        MSKAuthTokenProvider.DEFAULT_TOKEN_EXPIRY_SECONDS = self.token_seconds


@pytest.fixture
def iam_app(new_app, kafka):
    app = new_app(kafka.address, partitions=1)
    app.connection = ["--brokers", kafka.iam_address, "-X", f"ssl.ca.location={kafka.certificate}"]
    return app


def test_the_workers_topics_stay_inside_the_limits(new_app, kafka):
    app = new_app(kafka.address)
    with pytest.raises(KafkaException, match="is not allowed"):
        app.create("small", 1, {"segment.bytes": 16 << 20})
    app.name = f"{app.name}-large"
    app.inputs = [app.name]
    app.create(app.name, 1, {"max.message.bytes": 8_388_608, "min.insync.replicas": 1})
    app.send(100)
    app.run("--ask", 0.1)
    made = [topic for topic in app.admin.list_topics().topics if topic.startswith(f"{app.name}.")]
    assert len(made) >= 7
    for topic in made:
        [answer] = app.admin.describe_configs([ConfigResource("topic", topic)]).values()
        assert not answer.result()["min.insync.replicas"].is_default


def test_the_worker_goes_without_the_tuning_that_a_cluster_refuses(new_app, kafka):
    app = new_app(kafka.address, partitions=1, suffix="-serverless")
    app.send(100)
    app.start("-X", "message.max.bytes=8388608")
    assert_exactly_once(app)
    [answer] = app.admin.describe_configs([ConfigResource("topic", f"{app.name}.state")]).values()
    assert answer.result()["cleanup.policy"].value == "compact"


@pytest.mark.long
def test_a_worker_outlives_its_tokens(iam_app):
    credentials = Credentials(token_seconds=8)
    with iam_app.under_load(100):
        worker = iam_app.start("--msk-region", "eu-north-1", fault=credentials)
        worker.await_metric("ranlsh_records_total")  # so every lasting client has logged in
        time.sleep(credentials.token_seconds + 1)
        iam_app.drain()
    assert worker.metric("ranlsh_recoveries_total") == 0
    assert "authentication error" not in worker.output
    iam_app.connection = ["--brokers", iam_app.broker]  # the checker has no credentials
    assert_exactly_once(iam_app)


@pytest.mark.parametrize(
    ("options", "key", "advice"),
    [
        (["--msk-region", "eu-west-1"], "MADEUPKEY", "Check --msk-region"),
        (["--msk-region", "eu-north-1"], None, "needs AWS credentials: none were found"),
        (
            ["-X", "security.protocol=SASL_SSL", "-X", "sasl.mechanism=AWS_MSK_IAM"],
            None,
            "give --msk-region",
        ),
        (["-X", "security.protocol=SASL_SSL"], None, "built without Kerberos"),
    ],
)
def test_a_login_that_cannot_work_says_why(iam_app, options, key, advice):
    assert advice in iam_app.start(*options, fault=Credentials(key)).error()


def test_a_header_whose_name_is_not_text_does_not_stop_the_worker(new_app, kafka):
    app = new_app(kafka.address, partitions=1)
    produce_raw(kafka.address, app.name, b'{"x": 1}', b"\xff\xfe")
    app.send([(None, b'{"x": 2}')])
    app.run()
    assert len(list(app.read(app.predictions))) == 2
