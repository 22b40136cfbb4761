"""Three brokers that workers reach through proxies, and the faults of such a cluster."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from signal import SIGKILL, SIGTERM

from confluent_kafka import ElectionType, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.soak.durations import duration
from tests.support.cluster import Node, ThreeBrokers
from tests.support.proxy import Proxy
from tests.support.waiting import wait_for
from tests.support.wire import order_replicas


class _ProxiedNode(Node):
    """It has a second listener, which it advertises at its proxy's address."""

    def __init__(self, cluster, number):
        super().__init__(cluster, number)
        self.proxy = Proxy()

    def configure(self):
        plain = super().configure()
        names = ("PLAINTEXT", "CONTROLLER", "PROXIED")
        return plain | {
            "listeners": f"{plain['listeners']},PROXIED://{self.proxy.target}",
            "advertised.listeners": f"PLAINTEXT://{self.address},PROXIED://{self.proxy.address}",
            "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in names),
        }


class Cluster(ThreeBrokers):
    node = _ProxiedNode

    def __init__(self, folder, rng):
        super().__init__(folder)
        self._rng, self._nodes = rng, list(self.brokers.values())
        self.proxied_address = ",".join(node.proxy.address for node in self._nodes)
        self.weights = {
            self.restart_broker: 0.6,
            self.kill_broker: 1.4,
            self.kill_all_brokers: 0.4,
            self.move_leaders: 2,
            self.move_coordinators: 2,
            self.cut_connections: 3,
            self.slow_connections: 2,
        }

    def restart_broker(self):
        self._interrupt([self._rng.choice(self._nodes)], SIGTERM, 0)

    def kill_broker(self):
        self._interrupt([self._rng.choice(self._nodes)], SIGKILL, duration(self._rng))

    def kill_all_brokers(self):
        self._interrupt(self._nodes, SIGKILL, duration(self._rng))

    def move_leaders(self):
        self._move(lambda topic: not topic.startswith("__"))

    def move_coordinators(self):
        """Those of groups and of transactions are the leaders of Kafka's own topics."""
        self._move(lambda topic: topic.startswith("__"))

    def cut_connections(self):
        self._spoil(lambda proxy: proxy.cut(reset=self._rng.random() < 0.5))

    def slow_connections(self):
        self._spoil(lambda proxy: proxy.slowed(self._rng.uniform(0.05, 0.5)))

    def _spoil(self, how):
        with ExitStack() as spoiled:
            for node in self._rng.sample(self._nodes, self._rng.randint(1, 3)):
                spoiled.enter_context(how(node.proxy))
            time.sleep(duration(self._rng))

    def _interrupt(self, nodes, how, seconds):
        for node in nodes:
            node.stop(how)
        time.sleep(seconds)
        with ThreadPoolExecutor() as threads:
            list(threads.map(Node.start, nodes))
        self._await(lambda every: all(len(p.isrs) == 3 for p in every.values()), "all replicas")

    def _move(self, is_chosen):
        every = self._await(lambda every: every, "the partitions")
        orders = {
            where: sorted(self.brokers, key=lambda n: (n == now.leader, self._rng.random()))
            for where, now in every.items()
            if is_chosen(where[0])
        }
        order_replicas(self.address, orders)

        def have_moved(every):
            if left := [TopicPartition(*w) for w in orders if every[w].leader != orders[w][0]]:
                admin = self._admin()
                admin.elect_leaders(ElectionType.PREFERRED, left).result()
            return not left

        self._await(have_moved, "the new leaders")

    def _await(self, condition, what):
        """`condition` is given the metadata of every partition."""

        def holds():
            with suppress(KafkaException):
                topics = self._admin().list_topics(timeout=5).topics.values()
                return condition({(t.topic, n): p for t in topics for n, p in t.partitions.items()})

        return wait_for(holds, what)

    def _admin(self):
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})
