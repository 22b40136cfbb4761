"""What differs between applications: where the model comes from, and where labels go."""

from ranlsh_worker.kafka.takeover import Stored
from ranlsh_worker.kafka.task import Task


class Shape:
    def task(self, stored: Stored) -> Task:
        """Called by the thread that restores."""
        raise NotImplementedError

    def poll(self) -> bool:
        """Bring the model up to date, once in each turn of the loop. Says whether it changed."""
        return False

    def finish(self) -> None:
        """The worker is about to stop of its own accord."""

    def close(self) -> None:
        """After all tasks have been dropped."""
