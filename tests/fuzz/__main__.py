"""The tests run a few seeds. For more: python -m tests.fuzz --seeds 1000 --first 100"""

import argparse
import logging
from contextlib import suppress

from tests.fuzz.producer import INPUTS
from tests.fuzz.serving import fuzz
from tests.support.registry import running_registry


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with running_registry() as registry, suppress(KeyboardInterrupt):
        for seed in range(options.first, options.first + options.seeds):
            counts = [fuzz(seed, format, envelope, registry) for format, envelope in INPUTS]
            predicted, rejected = map(sum, zip(*counts, strict=True))
            print(f"seed {seed}: {predicted} predicted, {rejected} rejected")


if __name__ == "__main__":
    main()
