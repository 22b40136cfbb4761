"""The inside of a test's `ranlsh` process.

A fork server imports this module once, so each process starts with its kernels already loaded.
"""

import os
import sys

import ranlsh_worker.cli.commands.checkpoint
import ranlsh_worker.cli.commands.run
import ranlsh_worker.cli.commands.serve
from ranlsh import warm_up

warm_up()


def launch(arguments, output, fault):
    with open(output, "ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if fault:
        fault.install()
    sys.argv = ["ranlsh", *arguments]
    ranlsh_worker.cli.main()
