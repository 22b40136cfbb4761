"""How much a record counts."""

import math

from ranlsh._learners.adaptive.state import Network
from ranlsh._native.compiler import step

WEIGHT_RECORDS = 4096
MOST_USUAL_WEIGHT = 16.0
WEIGHT_BOUNDS = (1e-3, 1e3)


@step
def scaled_weight(net: Network, weight: float) -> float:
    """The weight as given, while the usual one is from 1 to `MOST_USUAL_WEIGHT`.

    Otherwise all are scaled into that range, for which the learner's steps are made. Their
    proportions stay, and with them the probabilities.
    """
    s = net.scalars[0]
    if weight == 1 and s.log_weight == 0:
        return 1.0
    log_weight = math.log(weight)
    s.log_weight += (log_weight - s.log_weight) / min(s.clock + 1, WEIGHT_RECORDS)
    excess = s.log_weight - min(max(s.log_weight, 0), math.log(MOST_USUAL_WEIGHT))
    return min(max(math.exp(log_weight - excess), WEIGHT_BOUNDS[0]), WEIGHT_BOUNDS[1])
