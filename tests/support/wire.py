"""Requests that the client cannot make."""

import socket
import struct
import time


def produce_raw(address, topic, value, header_name):
    """To partition 0, with a header whose name need not be UTF-8. Version 3 of Produce."""
    record = b"\0\0\0\1" + _sized(value) + b"\2" + _sized(header_name) + _sized(b"value")
    now = int(time.time() * 1000)
    body = struct.pack(">hiqqqhii", 0, 0, now, now, -1, -1, -1, 1) + _sized(record)
    batch = struct.pack(">qiibI", 0, len(body) + 9, -1, 2, _crc32c(body)) + body
    request = struct.pack(">hhihhhiih", 0, 3, 1, -1, -1, -1, 10_000, 1, len(topic)) + topic.encode()
    request += struct.pack(">iii", 1, 0, len(batch)) + batch
    _ask(address, request, error_at=22 + len(topic))


def set_quota(address, client_id, bytes_a_second):
    """On what that client produces. None lifts it. Version 0 of AlterClientQuotas."""
    request = struct.pack(">hhihii", 49, 0, 1, -1, 1, 1) + _text("client-id") + _text(client_id)
    request += struct.pack(">i", 1) + _text("producer_byte_rate")
    request += struct.pack(">d??", bytes_a_second or 0, bytes_a_second is None, False)
    _ask(address, request, error_at=16)


def order_replicas(address, orders):
    """By topic and partition, the brokers' ids. Version 0 of AlterPartitionReassignments."""
    request = struct.pack(">hhihbi", 45, 0, 1, -1, 0, 10_000) + _count(orders)
    for (topic, partition), replicas in orders.items():
        request += _count(topic) + topic.encode() + _count([partition]) + partition.to_bytes(4)
        request += _count(replicas) + b"".join(n.to_bytes(4) for n in replicas) + b"\0\0"
    _ask(address, request + b"\0", error_at=13)


def unregister(address, broker_id):
    """Or Kafka may place new replicas on it, stopped as it is. Version 0 of UnregisterBroker."""
    _ask(address, struct.pack(">hhihbib", 64, 0, 1, -1, 0, broker_id, 0), error_at=13)


def _count(items):
    assert len(items) < 127, "the count must fit one byte of a varint"
    return bytes([len(items) + 1])


def _ask(address, request, error_at):
    host, port = address.split(",")[0].split(":")
    with socket.create_connection((host, port)) as connection:
        connection.sendall(len(request).to_bytes(4) + request)
        error = int.from_bytes(connection.makefile("rb").read(error_at + 2)[error_at:])
    assert not error, f"the broker answered with error {error}"


def _text(text):
    return len(text).to_bytes(2) + text.encode()


def _sized(data):
    assert len(data) < 64, "the length must fit one byte of a zigzag varint"
    return bytes([2 * len(data)]) + data


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF
