"""The limit: decode each record and publish a fixed prediction, in transactions.

python -m benchmarks.bare_loop BROKERS INPUT NAME FORMAT
"""

import sys
import time

import msgspec
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from ranlsh_worker.allocation import tune_for_chunks
from ranlsh_worker.kafka.client.cluster import Cluster

PREDICTION = {
    "id": "r123456",
    "partition": 0,
    "offset": 123456,
    "prediction": "A",
    "confidence": 0.912345,
    "probabilities": {"A": 0.912345, "B": 0.087655},
    "similarity": 0.812345,
    "status": "ready",
    "model_version": 123456,
}


def main(brokers: str, topic: str, name: str, format: str) -> None:
    codec = getattr(msgspec, format)
    decode, prediction = codec.Decoder().decode, codec.encode(PREDICTION)
    # The clients and the memory are tuned as the worker's are.
    cluster = Cluster(brokers, {})
    consumer = cluster.consumer(name, {"enable.partition.eof": False})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    producer = cluster.producer({"transactional.id": name, "delivery.report.only.error": True})
    producer.init_transactions()
    produce, output = producer.produce, f"{name}.predictions"
    tune_for_chunks()
    while True:
        producer.begin_transaction()
        deadline, sent = time.monotonic() + 0.1, 0
        while time.monotonic() < deadline and sent < 90_000:  # the producer's queue holds 100,000
            for message in (chunk := consumer.consume(1000, 0.1)):
                decode(message.value())
                produce(output, prediction, message.key(), 0)
            sent += len(chunk)
        positions = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        producer.commit_transaction()


if __name__ == "__main__":
    main(*sys.argv[1:])
