import json
import logging
import re

from ranlsh_worker.check.findings import Findings
from ranlsh_worker.check.records import judge_disk
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import payments


def test_a_warning_is_found_once_under_the_innermost_subject(caplog):
    findings, log = Findings(), logging.getLogger("ranlsh_worker.anywhere")
    with findings.about("connection"):
        with findings.about("format"):
            log.warning("within")
        log.warning("between")
    log.warning("after")
    assert findings.found == [("warning", "format", "within"), ("warning", "connection", "between")]
    assert caplog.messages == ["after"]


def test_records_that_come_one_by_one_are_foretold_to_take_more_disk():
    """Their own times are the same either way, and so is the rate."""
    rows = [row | {"id": n, "at": 10**9 + n, "label": None} for n, row in enumerate(payments(200))]
    values, settings = [json.dumps(row).encode() for row in rows], RecordSettings(time_field="at")

    def megabytes(apart):
        chunk = Chunk(values, range(200), [10**12 + n * apart for n in range(200)])
        words = judge_disk([chunk], settings, JoinSettings(), 2 * 10**12)
        return float(re.search(r"at 1.0 records .* about (\S+) MB of disk", words)[1])

    assert megabytes(1000) > 2 * megabytes(0)
