"""Commands on an application, run in this process, which spares each the loading of the kernels."""

import json

from click import ClickException
from click.testing import CliRunner

from ranlsh_worker.cli import cli
from ranlsh_worker.errors import UserError


def ranlsh(app, *arguments, fails=False):
    """What it prints, parsed under --json. If it `fails`, the message."""
    words = [*map(str, arguments), *app.connection, "--name", app.name]
    result = CliRunner().invoke(cli, words, standalone_mode=False)
    if fails and isinstance(result.exception, UserError | ClickException):
        return str(result.exception)
    if result.exception:
        raise result.exception
    assert not fails, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout
