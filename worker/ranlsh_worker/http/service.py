"""What the routes ask of an application."""

from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from ranlsh_worker.runtime.settings import WorkerSettings


class PostedLabel(msgspec.Struct):
    id: str | int | float
    label: str | int | float | bool


class Service(Protocol):
    """Its methods raise HTTPException: 4xx for bad input, and 503 while Kafka is away."""

    @property
    def settings(self) -> WorkerSettings:
        """Those that the workers have now."""

    async def predict(
        self, records: Sequence[bytes], *, record: bool = True
    ) -> list[dict[str, Any]]:
        """Each record is a JSON object. Without `record` it leaves no trace."""

    async def label(self, labels: Sequence[PostedLabel]) -> None:
        """Returns once Kafka has them."""
