"""`ranlsh check` on an application's input."""

import json


def check(app, *options, fault=None):
    """The report, with the messages of each level joined under `lines`."""
    process = app.command("check", "--json", *app.with_defaults(options, {}), fault=fault)
    status, report = process.wait(), json.loads(process.output.splitlines()[-1])
    assert status == (0 if report["ok"] else 1)
    report["lines"] = {
        level: "\n".join(each["message"] for each in report["findings"] if each["level"] == level)
        for level in ("ok", "warning", "error")
    }
    return report
