"""How to reach the brokers, and how each kind of client is configured."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from ranlsh_worker.clock import Clock
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.throttle import Throttle

Client = TypeVar("Client", AdminClient, Consumer, Producer)
Answer = TypeVar("Answer")

REQUEST_SECONDS = 10.0
"""How long a broker may take to answer before it counts as unreachable."""

_DEFAULTS: dict[str, Any] = {
    "client.id": "ranlsh",
    "allow.auto.create.topics": False,
    "log_level": 2,  # errors come through callbacks, once and not from every client
    "retry.backoff.ms": 10,  # back-to-back transactions each wait for one retry
    "retry.backoff.max.ms": 250,  # how soon a new leader is found
    "reconnect.backoff.max.ms": 2000,
}
_PRODUCER_DEFAULTS = {
    "partitioner": "murmur2_random",  # as Java's
    "message.max.bytes": 100_000_000,  # leaves the limit to each topic
    "transaction.timeout.ms": 20_000,
    "metadata.recovery.strategy": "none",  # starting over loses requests; a new producer does not
    "linger.ms": 50,  # a commit does not wait for it, and the client spins as each one runs out
}
_FETCH_BYTES = 2 << 20
_CONSUMER_DEFAULTS = {
    "session.timeout.ms": 15_000,  # outlasts a dead coordinator, which Kafka replaces after 9 s
    "heartbeat.interval.ms": 500,
    "topic.metadata.refresh.interval.ms": 10_000,  # how soon added partitions are noticed
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    # These three bound the memory that a backlog takes.
    "fetch.max.bytes": _FETCH_BYTES,
    "queued.max.messages.kbytes": 8 << 10,
    "queued.min.messages": 20_000,
}
_CONSUMER_REQUIRED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "group.protocol": "classic",
    "partition.assignment.strategy": "cooperative-sticky",
}
RESERVED = frozenset({*_CONSUMER_REQUIRED, "bootstrap.servers", "group.id", "transactional.id"})
"""Properties that the worker sets itself, whatever the user's say."""

_OAUTH_DEFAULTS = {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}
_NO_TOKEN = (KafkaError.SASL_AUTHENTICATION_FAILED, KafkaError._AUTHENTICATION)
_NO_KERBEROS = (
    "This confluent-kafka was built without Kerberos, which sasl.mechanism=GSSAPI, the default, "
    "needs. Set another mechanism, or see docs/operations.md."
)
_SECONDS_TO_APPEAR = 30.0
"""A first start makes half a dozen topics, and may have to wait for each."""
_NOT_YET = (
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.REPLICA_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
)
_CURES = {
    KafkaError._AUTHENTICATION: "Check sasl.mechanism, sasl.username and sasl.password",
    KafkaError._SSL: "Check security.protocol, and that ssl.ca.location holds the brokers' CA",
}


@dataclass(frozen=True)
class Cluster:
    brokers: str
    properties: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The user's librdkafka properties. They may hold secrets."""
    tokens: Callable[[str | None], tuple[str, float]] | None = None
    """Gives an OAUTHBEARER token and when it expires, on a thread of the client's."""
    clock: Clock = field(default_factory=Clock, repr=False, compare=False)
    is_embedded: bool = False
    """Such a broker finds no offset by a time, and drops its oldest records as new ones come."""

    @cached_property
    def throttle(self) -> Throttle:
        return Throttle(self.clock)

    @property
    def transaction_seconds(self) -> float:
        milliseconds: Any = {**_PRODUCER_DEFAULTS, **self.properties}["transaction.timeout.ms"]
        return int(milliseconds) / 1000

    def connect(self) -> AdminClient:
        """An admin client that has reached the cluster, or an error that says why none can."""
        errors: list[KafkaError] = []
        admin = self._client(AdminClient, {}, {"error_cb": errors.append})
        deadline = self.clock.monotonic() + REQUEST_SECONDS
        while not _answers(admin):
            admin.poll(0)
            for error in errors:
                if cure := _CURES.get(error.code()):
                    if self.tokens and error.code() == KafkaError._AUTHENTICATION:
                        cure = "Check --msk-region, and that the role has kafka-cluster:Connect"
                    raise UserError(f"Kafka connection refused: {error.str()}. {cure}.")
            if self.clock.monotonic() > deadline:
                cause = errors[0].str() if errors else "no answer"
                raise UserError(
                    f"Cannot reach Kafka at {self.brokers} ({cause}). "
                    "Check that it is running, and check --brokers and security.protocol."
                )
        return admin

    def while_unknown(self, ask: Callable[[], Answer]) -> Answer:
        """Ask again while a new topic is unknown to a broker, or a leader is not in place."""
        deadline = None
        while True:
            try:
                return ask()
            except KafkaException as error:
                deadline = deadline or self.clock.monotonic() + _SECONDS_TO_APPEAR
                if error.args[0].code() not in _NOT_YET or self.clock.monotonic() > deadline:
                    raise
            self.clock.sleep(0.2)

    def admin(self) -> AdminClient:
        return self._client(AdminClient, {}, {})

    def producer(self, required: Mapping[str, Any] | None = None) -> Producer:
        required = {"throttle_cb": self.throttle.throttled, **(required or {})}
        return self._client(Producer, _PRODUCER_DEFAULTS, required)

    def consumer(self, group: str, required: Mapping[str, Any] | None = None) -> Consumer:
        """Reads committed records from the offsets it is given, and reports each log's end."""
        required = {**_CONSUMER_REQUIRED, "group.id": group, **(required or {})}
        defaults = dict(_CONSUMER_DEFAULTS)
        if (largest := str(self.properties.get("message.max.bytes"))).isdecimal():
            # librdkafka refuses to fetch less than that.
            defaults["fetch.max.bytes"] = max(int(largest), _FETCH_BYTES)
        return self._client(Consumer, defaults, required)

    def _client(
        self, kind: type[Client], defaults: Mapping[str, Any], required: Mapping[str, Any]
    ) -> Client:
        chosen = {name: value for name, value in self.properties.items() if name not in RESERVED}
        if self.tokens:
            defaults = {**defaults, **_OAUTH_DEFAULTS, "oauth_cb": self.tokens}
        try:
            return kind(
                {**_DEFAULTS, **defaults, **chosen, **required, "bootstrap.servers": self.brokers}
            )
        except KafkaException as error:
            if self.tokens and error.args[0].code() in _NO_TOKEN:
                raise  # credentials can be away for a while, like a broker
            if "GSSAPI" in describe(error):
                raise UserError(_NO_KERBEROS) from None
            if "AWS_MSK_IAM" in describe(error):
                raise UserError(
                    "AWS_MSK_IAM is Java's. Leave it out, and give --msk-region."
                ) from None
            raise UserError(f"{describe(error)}. Check -X and --kafka-config.") from None
        except (TypeError, AttributeError):
            raise UserError(
                "A property in -X or --kafka-config cannot be text. Remove it."
            ) from None


def _answers(admin: AdminClient) -> bool:
    try:
        admin.list_topics(timeout=2)
    except KafkaException:
        return False
    return True


def flush(producer: Producer, seconds: float) -> None:
    try:
        left = producer.flush(seconds)
    except SystemError as error:  # the client runs callbacks although it has raised already
        raise _kafka_cause(error) from None
    if left:
        raise timed_out("the brokers did not take the records in time")


def _kafka_cause(error: BaseException) -> BaseException:
    cause: BaseException | None = error
    while cause and not isinstance(cause, KafkaException):
        cause = cause.__cause__
    return cause or error


def timed_out(message: str) -> KafkaException:
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, message))


def describe(error: KafkaException) -> str:
    return str(error.args[0].str())


@contextmanager
def explained() -> Iterator[None]:
    """Turn a client's exception that nothing else has handled into one line for the user."""
    try:
        yield
    except KafkaException as error:
        stop_if_hopeless(error.args[0])
        raise UserError(f"Kafka failed: {describe(error)}. Check the cluster, and retry.") from None


def stop_if_hopeless(error: KafkaError) -> None:
    """Most errors pass with time. Raise for those that only an operator can cure."""
    if error.name().endswith("AUTHORIZATION_FAILED"):
        raise UserError(
            f"Kafka denied access ({error.name()}): {error.str()}. "
            "Grant the account the ACLs in docs/operations.md."
        )
    if error.code() in (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE):
        raise UserError(f"{error.str()}. Raise max.message.bytes on that topic.")
    if error.code() == KafkaError.INVALID_TRANSACTION_TIMEOUT:
        raise UserError(f"{error.str()}. Lower -X transaction.timeout.ms.")
    if error.code() == KafkaError.INVALID_SESSION_TIMEOUT:
        raise UserError(f"{error.str()}. Set -X session.timeout.ms to what the brokers allow.")
    if error.code() == KafkaError.INCONSISTENT_GROUP_PROTOCOL:
        raise UserError("Another application uses this consumer group. Choose another --name.")
    if error.code() == KafkaError.INVALID_RECORD:
        raise UserError(f"{error.str()}. Only the state topic may be compacted.")
