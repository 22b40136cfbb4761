"""Produces what no client would: a record whose header has a name that is not UTF-8."""

import socket
import struct
import time


def produce_raw(address, topic, value, header_name):
    """To partition 0, by version 3 of the Produce request."""
    record = b"\0\0\0\1" + _sized(value) + b"\2" + _sized(header_name) + _sized(b"value")
    now = int(time.time() * 1000)
    body = struct.pack(">hiqqqhii", 0, 0, now, now, -1, -1, -1, 1) + _sized(record)
    batch = struct.pack(">qiibI", 0, len(body) + 9, -1, 2, _crc32c(body)) + body
    request = struct.pack(">hhihhhiih", 0, 3, 1, -1, -1, -1, 10_000, 1, len(topic)) + topic.encode()
    request += struct.pack(">iii", 1, 0, len(batch)) + batch
    host, port = address.split(":")
    with socket.create_connection((host, port)) as connection:
        connection.sendall(len(request).to_bytes(4) + request)
        answer = connection.makefile("rb").read(24 + len(topic))
    assert answer[-2:] == b"\0\0", f"the broker answered with error {int.from_bytes(answer[-2:])}"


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
