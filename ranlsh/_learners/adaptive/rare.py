"""True probabilities for rare classes.

They are learned in larger steps. That helps to rank records but overstates the class, so its odds
are put right on the way out.
"""

from ranlsh._learners.adaptive.learn import nudge
from ranlsh._learners.adaptive.state import Network
from ranlsh._learners.contract import Floats
from ranlsh._native.arithmetic import clip, dot
from ranlsh._native.compiler import step
from ranlsh._native.lanes import FLOATS, load, store

RARE = 4
"""A class is rare when it comes this many times less often than the average class."""
MEMORY = 0.9999
CAUTION = 2.0
LATE_CAUTION = 8.0
"""Under late labels the blend is fitted to the same errors, and mends a part of them."""
ODDS_BOUNDS = (0.001, 10.0)
FIRST_RARE = 16


@step
def find_rare_classes(net: Network) -> None:
    s, classes = net.scalars[0], net.classes
    s.rare_classes = 0
    for label in range(s.classes if s.clock >= FIRST_RARE else 0):
        share = min(RARE * s.classes * max(classes.mass[label], 1) / s.mass, 1)
        if share == 1:
            classes.odds[label] **= 0.5
        classes.rarity[label] = 1 - share
        s.rare_classes += share < 1 or abs(classes.odds[label] - 1) > 0.01


@step
def correct_odds(net: Network, probabilities: Floats) -> None:
    if net.scalars[0].rare_classes:
        odds = net.classes.odds
        scale = 1 / dot(probabilities, odds)
        for i in range(0, len(odds), FLOATS):
            store(probabilities, (i,), load(probabilities, (i,)) * load(odds, (i,)) * scale)


@step
def learn_odds(net: Network, stated: Floats, truth: int, weight: float, is_late: bool) -> None:
    """A Newton step, which keeps a class's mean probability at its rate. An absent class rests.

    `stated` is today's answer even if the label is late: an error in the level of an older answer
    may have been mended since, and would be mended twice.
    """
    classes, caution = net.classes, LATE_CAUTION if is_late else CAUTION
    for label in range(net.scalars[0].classes if net.scalars[0].rare_classes else 0):
        if classes.rarity[label] and classes.pace[label]:
            p = stated[label]
            information = MEMORY * classes.information[label] + weight * (p * (1 - p))
            classes.information[label] = information
            change = clip(weight * ((label == truth) - p) / (information + caution), 1)
            classes.odds[label] = nudge(classes.odds[label], change, ODDS_BOUNDS)
