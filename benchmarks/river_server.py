"""What a user would build instead: River's forest behind Starlette and uvicorn. It records nothing.

python -m benchmarks.river_server DATA PORT
"""

import csv
import gc
import gzip
import sys
from itertools import islice
from pathlib import Path
from typing import Any

import uvicorn
from river import forest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

LEARNED = 50_000
"""As many as the other server's model."""


def features(record: dict[str, Any]) -> dict[str, float]:
    """The entities go by their numbers. As categories, they make it far slower to train."""
    numbers = {name: int(record[name][1:]) for name in ("customer", "terminal")}
    return {"amount": float(record["amount"]), "hour": int(record["time"][11:13]), **numbers}


def main(data: Path, port: int) -> None:
    model = forest.ARFClassifier(seed=0)
    with gzip.open(data / "cards.csv.gz", "rt") as file:
        for row in islice(csv.DictReader(file), LEARNED):
            model.learn_one(features(row), int(row["label"]))

    def answer(record: dict[str, Any]) -> dict[str, Any]:
        shares = model.predict_proba_one(features(record))
        return {"id": record["id"], "prediction": max(shares, key=shares.get), "score": shares[1]}

    async def predict(request: Request) -> JSONResponse:
        body = await request.json()
        return JSONResponse(list(map(answer, body)) if isinstance(body, list) else answer(body))

    async def ready(request: Request) -> JSONResponse:
        return JSONResponse(True)

    app = Starlette(routes=[Route("/predict", predict, methods=["POST"]), Route("/readyz", ready)])
    gc.freeze()
    uvicorn.run(app, port=port, access_log=False, proxy_headers=False, timeout_keep_alive=75)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
