"""How long a fault lasts."""

import math

TRANSACTION_SECONDS = 5


def duration(rng):
    """In seconds. Most are brief, and one in five outlasts both a session and a transaction."""
    return math.exp(rng.uniform(math.log(0.5), math.log(1.8 * TRANSACTION_SECONDS)))
