"""One worker on real Kafka, beside a bare loop and River inside Quix Streams.

python -m benchmarks.throughput DATA --quix OTHER_VENV/bin/python
"""

import sys
from itertools import islice, product
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks import rig
from benchmarks.datasets import data_argument, load
from benchmarks.tables import print_table
from tests.support.application import Application

ENTRANTS = ("ranlsh", "bare loop", "Quix, forest", "Quix, tree")


def command(entrant: str, app: Application, name: str, format: str, quix: Path) -> list[Any]:
    if entrant == "ranlsh":
        return rig.worker(app, name, "--format", format)
    app.create(f"{name}.predictions", 1)
    arguments = [app.broker, app.name, name, format]
    if entrant == "bare loop":
        return [sys.executable, "-m", "benchmarks.bare_loop", *arguments]
    return [quix, Path(__file__).with_name("quix_river.py"), *arguments, entrant.split()[-1]]


@click.command(help=__doc__)
@data_argument
@click.option("--quix", type=click.Path(exists=True, path_type=Path), help="Else it is left out.")
@click.option("--records", default=1_500_000, show_default=True)
@click.option("--seconds", default=6.0, show_default=True, help="The longest that one run lasts.")
@click.option("--rounds", default=9, show_default=True, help="Runs to take the median of.")
def main(data: Path, quix: Path, records: int, seconds: float, rounds: int) -> None:
    counts, ratios = [], []
    entrants = [each for each in ENTRANTS if quix or not each.startswith("Quix")]
    with rig.kafka() as new_app:
        for name, format in product(("letter", "elec2"), ("json", "msgpack")):
            app = new_app(1)
            app.send(islice(rig.messages(load(data, name), format), records))
            rates: dict[str, list[float]] = {entrant: [] for entrant in entrants}
            for number, entrant in enumerate(entrants * rounds):
                group = f"{app.name}-{number}"
                pace = rig.drain(app, group, command(entrant, app, group, format, quix), seconds)
                print(name, format, entrant, pace, file=sys.stderr)
                rates[entrant].append(pace.per_cpu_second)
            case = f"{name}, {format}"
            runs = np.array(list(rates.values()))
            counts.append([case, *(f"{rate:,.0f}" for rate in np.median(runs, 1).round(-1))])
            # Within a round, because a machine's speed drifts from one round to the next.
            ratios.append([case, *(f"{ratio:.2f}" for ratio in np.median(runs[0] / runs[1:], 1))])
    print_table("Records a CPU-second", ["", *entrants], counts)
    print_table("ranlsh as a multiple of each", ["", *entrants[1:]], ratios)


if __name__ == "__main__":
    main()
