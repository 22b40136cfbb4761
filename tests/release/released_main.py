"""The release's `ranlsh` command. It is copied beside the release's code, which is what it imports.

After SIGUSR1 the worker freezes inside a transaction, ahead of the producer's call FREEZE_BEFORE.
"""

import os
import signal
import threading

from worker.cli import main
from worker.kafka import writer

armed = threading.Lock()
armed.acquire()
within = writer._within


def freezing(seconds, call, *arguments):
    if call.__name__ == os.environ.get("FREEZE_BEFORE") and armed.acquire(blocking=False):
        call.__self__.flush(seconds)
        print("freezing", flush=True)
        signal.raise_signal(signal.SIGSTOP)
    within(seconds, call, *arguments)


writer._within = freezing
signal.signal(signal.SIGUSR1, lambda *_: armed.release())
main()
