"""Three real brokers on loopback, with every topic on all of them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from signal import SIGKILL

from tests.support.broker import LocalKafka

_REPLICATED = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 3,
}


class Node(LocalKafka):
    def __init__(self, cluster, number):
        (folder := cluster.folder / f"broker-{number}").mkdir()
        super().__init__(folder)
        self.cluster, self.number = cluster, number

    def configure(self):
        voters = ",".join(f"{n}@{node._controller}" for n, node in self.cluster.brokers.items())
        own = {"node.id": self.number, "controller.quorum.voters": voters}
        return super().configure() | _REPLICATED | own | self.cluster.properties


class ThreeBrokers:
    """Each of `brokers`, by its id, is also a controller, and can be stopped and started."""

    node = Node

    def __init__(self, folder, properties=None):
        self.folder, self.properties = Path(folder), properties or {}
        self.brokers = {number: self.node(self, number) for number in (1, 2, 3)}
        self.address = ",".join(node.address for node in self.brokers.values())

    def __enter__(self):
        with ThreadPoolExecutor() as threads:  # none comes up without a quorum
            starts = [threads.submit(node.__enter__) for node in self.brokers.values()]
        if error := next(filter(None, (start.exception() for start in starts)), None):
            self.__exit__()
            raise error
        return self

    def __exit__(self, *_):
        for node in self.brokers.values():
            if hasattr(node, "_process"):
                node.stop(SIGKILL)
