"""Faults in which a broker loses the markers that end a transaction (KAFKA-20734)."""

import os
import signal
from dataclasses import dataclass

import confluent_kafka

from ranlsh_worker.kafka.client import cluster
from tests.support.faults import rebalance


@dataclass
class LostMarkers:
    """One commit that writes to all of `among` ends as aborted on the topics `lost`.

    That is what remains when a broker drops their markers. Topics go by their names' endings, and
    "offsets" is the group's. With `mixed`, another aborted record lies among the lost ones.
    """

    lost: tuple[str, ...]
    among: tuple[str, ...] = ("predictions", "rejected")
    mixed: bool = False

    def install(self):
        fault = self

        class Split(confluent_kafka.Producer):
            def __init__(self, config):
                super().__init__(config)
                other = {"transactional.id": f"{config.get('transactional.id')}.lost"}
                self.config, self.other = config | other, None
                self.held, self.endings, self.commits = [], set(), 0

            def produce(self, topic, *more, **named):
                if self.commits < 3:  # nor is any other producer than the worker's touched
                    return super().produce(topic, *more, **named)
                self.held.append((topic, more, named))
                self.endings.add(topic.rpartition(".")[2])

            def flush(self, seconds):
                if self.endings >= set(fault.among) and self.other is None:
                    self.other = confluent_kafka.Producer(self.config)
                    self.other.init_transactions()
                    self.other.begin_transaction()
                for topic, more, named in self.held:
                    is_lost = self.other is not None and topic.endswith(fault.lost)
                    (self.other if is_lost else super()).produce(topic, *more, **named)
                    if is_lost and fault.mixed:
                        self.other.produce(topic, b"another's", None, more[2])
                self.held, self.endings = [], set()
                return super().flush(seconds) + (self.other is not None and self.other.flush())

            def send_offsets_to_transaction(self, *arguments):
                if self.other is None or "offsets" not in fault.lost:
                    super().send_offsets_to_transaction(*arguments)

            def commit_transaction(self, seconds):
                super().commit_transaction(seconds)
                self.commits += 1
                if self.other is not None:
                    self.other.abort_transaction()
                    os.kill(os.getpid(), signal.SIGKILL)

        cluster.Producer = Split


@dataclass
class DroppedMarkers:
    """On the topic with this `ending`, some `commits` in a row stay open, and the next is aborted.

    The abort undoes them all there. The worker dies of it, or else takes it for a rebalance.
    """

    ending: str
    commits: int = 2
    dies: bool = True

    def install(self):
        fault = self

        class Dropping(confluent_kafka.Producer):
            def __init__(self, config):
                super().__init__(config)
                self.config, self.other, self.has_written = config, None, False
                self.intact = 3 if "transactional.id" in config else -1

            def produce(self, topic, *more, **named):
                if self.intact or fault.commits < 0 or not topic.endswith(fault.ending):
                    return super().produce(topic, *more, **named)
                if self.other is None:
                    name = f"{self.config['transactional.id']}.lost"
                    self.other = confluent_kafka.Producer(self.config | {"transactional.id": name})
                    self.other.init_transactions()
                    self.other.begin_transaction()
                self.has_written = True
                self.other.produce(topic, *more, **named)

            def flush(self, seconds):
                return super().flush(seconds) + (self.other is not None and self.other.flush())

            def send_offsets_to_transaction(self, *arguments):
                fault.commits -= self.has_written
                if not (self.has_written and fault.commits < 0):
                    self.has_written, self.intact = False, self.intact - (self.intact > 0)
                    return super().send_offsets_to_transaction(*arguments)
                self.has_written = False
                self.other.abort_transaction()
                print("fault struck", flush=True)
                if fault.dies:
                    os.kill(os.getpid(), signal.SIGKILL)
                raise rebalance()

        cluster.Producer = Dropping
