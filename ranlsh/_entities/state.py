"""The rows of the tables, and the events that kernels apply to them. A new row is all zeros."""

import numpy as np

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0

COUNT_HALF_LIVES = (3.0, MINUTE, HOUR, DAY, 30 * DAY)
RATE_HALF_LIVES = (HOUR, DAY, 30 * DAY)
LATEST = 8
"""The labels that an entity keeps one by one."""
COMMONEST = 3
"""The classes whose weights an entity keeps."""

ENTITY = np.dtype(
    [
        ("seen", "<f8"),  # the time of its newest record, up to which `counts` have faded
        ("labelled", "<f8"),  # the same for its labels, and the weights below
        ("positive", "<f8"),  # the time of its newest record of the positive class
        ("counts", "<f4", len(COUNT_HALF_LIVES)),
        ("labels", "<f4", len(RATE_HALF_LIVES)),
        ("positives", "<f4", len(RATE_HALF_LIVES)),
        ("latest_seconds", "<u4", LATEST),  # the newest record first
        ("common_weights", "<f4", COMMONEST),
        ("latest_classes", "<u2", LATEST),  # classes are numbered from 1
        ("common_classes", "<u2", COMMONEST),
        ("has_positive", "u1"),
        ("was_late", "u1"),  # its last record was dated long before `seen`
    ]
)

CELL = 5
"""The 4-byte words that an entity has for each field that is compared."""

RECORD = np.dtype([("time", "<f8"), ("label", "<u4"), ("is_counted", "<u4")])
"""What is remembered of a recent record, in case it comes again."""

EVENT = np.dtype(
    [
        ("time", "<f8"),  # of the record, also for its label
        ("own_time", "<f8"),  # for a record that comes again, the time under which it is labelled
        ("prior", "<f8"),  # the share of positives among all labels so far
        ("row", "<i4"),  # a record's row in its batch, or -1 for a label
        ("label", "<u2"),  # a label's class, or that of a record that comes again
        ("sign", "<i2"),  # 1 counts, -1 takes back, and 0 has been counted already
    ]
)
