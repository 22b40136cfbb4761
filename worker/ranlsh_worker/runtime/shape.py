"""What differs between applications: where the model comes from, and where labels go."""

from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.task import Task


class Shape:
    def task(self, stored: StoredTask) -> Task:
        """Called by the thread that restores."""
        raise NotImplementedError

    def poll(self) -> bool:
        """Bring the model up to date, once in each turn of the loop. Says whether it changed."""
        return False

    def finish(self) -> None:
        """The worker is about to stop of its own accord."""

    def close(self) -> None:
        """After all tasks have been dropped."""
