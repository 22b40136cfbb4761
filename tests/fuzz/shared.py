"""The records through the steps of a shared model."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ranlsh import Model
from ranlsh_worker.join.join import Join, JoinCursor
from ranlsh_worker.join.pending import decode, scatter
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.join.store import JoinStore
from ranlsh_worker.join.watermarks import Watermark
from ranlsh_worker.learning.examples import Example, read_examples
from ranlsh_worker.learning.learn import learn
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.server import Router, Server
from ranlsh_worker.settings import OUTPUT_FORMATS
from tests.fuzz.producer import Producer, chunks
from tests.fuzz.sizes import check_sizes

INTERNAL_LIMIT, NOW = 8_000_000, 1_700_000_000_000


def fuzz_shared(seed, format, envelope, registry, count=150):
    """Each record is both input and a label. Returns how many examples were learned."""
    producer = Producer(seed, format, envelope, registry)
    settings = producer.settings(registry, producer.random.choice(OUTPUT_FORMATS))
    settings = replace(settings, shared=True, follow=False)
    join = JoinSettings(
        replace(settings, labels_only=True),
        topics=("labels",),
        wait=1000,
        default_label=producer.random.choice([None, "b"]),
        records_are_versions=envelope == "debezium",
    )
    server, router, model = Server(0, settings, join), Router(join), Model()
    with TemporaryDirectory() as folder, closing(JoinStore(Path(folder, "join"), "", 0)) as store:
        joiner, position, learned = Join(store, join, JoinCursor(0, 0, 0)), 0, 0
        for chunk in chunks(producer.records(count), 25):
            served, routed = server.serve(chunk, model, learned, NOW), router.route(chunk, NOW)
            check_sizes(settings, chunk, served.outcome)
            check_sizes(join.labels, chunk, routed.outcome)
            for whole in (*served.pending, *routed.pending):
                for _, value in scatter(whole, 1):
                    assert len(value) < INTERNAL_LIMIT
                    store.add(position, value, message := decode(value))
                    joiner.meet(position, message)
                    position += 1
            joiner.release(Watermark(2**62, NOW), position, 10**6)
            learned += _learn(model, joiner.take_output(), learned)
    Model.from_bytes(model.to_bytes())
    return learned


def _learn(model, output, first):
    output.outcome()
    if not output.examples:
        return 0
    assert max(map(len, output.examples)) < INTERNAL_LIMIT
    offsets = range(first, first + len(output.examples))
    examples = read_examples(Chunk(output.examples, offsets, ()), Example)
    assert all(each.label is not None for each in examples), "an example cannot be read back"
    learn(model, offsets, examples)
    return len(examples)
