"""The store under --state-dir is a cache: whatever happens to it, no waiting record is lost."""

import json
import os

import msgspec
import pytest

from ranlsh_worker.compression import compress
from tests.support.application import SAME_MEMBER
from tests.support.checker import assert_exactly_once
from tests.support.faults import LittleAddressSpace, Reboot
from tests.support.outputs import await_examples, settle

RECORDS = 3000


def send(app, **fields):
    app.send(
        (None, json.dumps({"id": n} | {f: n % m for f, m in fields.items()}))
        for n in range(RECORDS)
    )


def cut(file):
    os.truncate(file, file.stat().st_size * 9 // 10)


def zero(file):
    size = file.stat().st_size
    with file.open("r+b") as opened:
        opened.seek(size // 2)
        opened.write(bytes(size // 4))


@pytest.mark.parametrize("damage", [cut, zero])
def test_a_damaged_store_is_rebuilt(narrow_app, damage):
    app = narrow_app
    send(app, x=7)
    worker = app.start(*SAME_MEMBER)
    settle(app)
    worker.kill()
    [file] = app.state_dir.rglob("data.mdb")
    damage(file)
    send(app, label=2)
    app.start(*SAME_MEMBER).await_metric("ranlsh_replayed_records_total")
    assert_exactly_once(app)


def test_after_a_crash_of_the_machine_a_store_is_not_trusted(narrow_app, tmp_path):
    """It is never synced, so any page of it may be old."""
    app = narrow_app
    send(app, x=7)
    worker = app.start(*SAME_MEMBER)
    settle(app)
    worker.stop()
    send(app, label=2)
    worker = app.start(*SAME_MEMBER, fault=Reboot(tmp_path / "boot"))
    worker.await_metric("ranlsh_replayed_records_total")
    assert_exactly_once(app)


def test_a_store_takes_little_address_space_and_names_the_limit_that_denies_it(narrow_app):
    app = narrow_app
    send(app, x=7)
    error = app.start(fault=LittleAddressSpace(room=16 << 20)).error()
    assert "Nothing is lost. Allow the worker more virtual memory (ulimit -v)" in error
    send(app, label=2)
    app.start(fault=LittleAddressSpace(room=4 << 30))
    assert_exactly_once(app)


def test_a_label_that_release_0_3_0_stored_without_an_id_is_passed_over(narrow_app):
    app = narrow_app
    send(app, x=7)
    app.start()
    settle(app)
    message = ["labels/2", 0, False, [None, b"5"], [0, 0], [b'"lost"', b'"found"'], ""]
    app.producer.produce(app.pending, compress(msgspec.msgpack.encode(message)))
    app.producer.flush()
    assert [(each["id"], each["label"]) for each in await_examples(app, 1)] == [(5, "found")]
