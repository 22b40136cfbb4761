"""The two jobs that the demo makes of Pendigits."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import ranlsh_worker
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.kafka.client.file_producer import Outgoing
from ranlsh_worker.offline.files import DataFile
from ranlsh_worker.offline.log import is_late_label, keyed, with_late_labels
from ranlsh_worker.serde.formats.codecs import JSON
from ranlsh_worker.settings import RecordSettings

INPUT, RECORDS, SOUGHT = "digits", 10_992, "7"

_PENDIGITS = DataFile(Path(ranlsh_worker.__file__).with_name("data") / "pendigits.csv.gz")
_LABELS = "sevens"
_LABEL_DELAY_RECORDS, _WAIT_MS = 300, 1000


class DemoJob(NamedTuple):
    records: RecordSettings
    join: JoinSettings
    log: list[Outgoing]


def digits(model: str) -> DemoJob:
    """Each record brings its label."""
    log = [(INPUT, *keyed(row, "id", JSON)) for row in _PENDIGITS.rows("id", ["label"])]
    return DemoJob(RecordSettings(model=model), JoinSettings(wait=0), log)


def sevens(model: str, state_dir: Path) -> DemoJob:
    """As with --labels sevens --default-label other --positive 7 --label-wait 1s."""
    partition = RecordSettings(model=model, positive=SOUGHT)
    join = JoinSettings(
        replace(partition, labels_only=True), (_LABELS,), _WAIT_MS, "other", state_dir
    )
    log: list[Outgoing] = []
    rows = _PENDIGITS.rows("id", ["label"])
    for row in with_late_labels(rows, _LABEL_DELAY_RECORDS, "id", "label"):
        if not is_late_label(row, "id", "label"):
            log.append((INPUT, *keyed(row, "id", JSON)))
        elif isinstance(row, dict) and str(row["label"]) == SOUGHT:
            log.append((_LABELS, *keyed(row, "id", JSON)))
    return DemoJob(partition, join, log)
