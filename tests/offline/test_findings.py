import logging

from ranlsh_worker.check.findings import Findings


def test_a_warning_is_found_once_under_the_innermost_subject(caplog):
    findings, log = Findings(), logging.getLogger("ranlsh_worker.anywhere")
    with findings.about("connection"):
        with findings.about("format"):
            log.warning("within")
        log.warning("between")
    log.warning("after")
    assert findings.found == [("warning", "format", "within"), ("warning", "connection", "between")]
    assert caplog.messages == ["after"]
