"""Made-up support tickets. Some can be told only by what their customer sent before."""

import random
from collections.abc import Iterator
from itertools import count
from typing import Any

_SAYINGS = {
    "billing": (
        "I was charged twice for the {item}",
        "the invoice for the {item} shows the wrong amount",
        "there is a fee on my statement that I do not recognise",
        "my card was declined but the money has left my bank",
        "the discount code was not taken off the price of the {item}",
        "I need an invoice with our VAT number on it",
    ),
    "delivery": (
        "the {item} should have arrived on {day} and is still not here",
        "tracking for my parcel has not moved since {day}",
        "the courier left the {item} with a neighbour I cannot find",
        "I gave the wrong address and the {item} has already shipped",
        "it says delivered but there was no parcel at my door",
        "only one of my two boxes came on {day}",
    ),
    "returns": (
        "I would like to send the {item} back",
        "I returned the {item} on {day} and have not had my refund",
        "the {item} is too small, so can I exchange it",
        "the return label that you sent will not print",
        "I changed my mind about the {item} and want my money back",
    ),
    "account": (
        "I cannot log in since {day}",
        "the link to reset my password has expired",
        "please change the email address on my profile",
        "the sign-in code never reaches my phone",
        "I want my account closed and my data deleted",
    ),
    "faulty": (
        "the {item} stopped working after two days",
        "there is a crack in the side of the {item}",
        "the {item} makes a loud noise and smells of burning",
        "a part of the {item} is missing, so I cannot put it together",
        "the {item} will not switch on although it is plugged in",
    ),
}
_SHARES = (30, 27, 18, 14, 11)
_VAGUE = ("is there any news on this", "I am still waiting to hear back", "it has happened again")
_OPENINGS = ("", "", "Hello. ", "Hi there! ", "Good morning. ", "Sorry to bother you. ")
_CLOSINGS = ("", "", " Thanks.", " Can you help?", " Please get back to me.", " This is urgent.")
_ITEMS = ("kettle", "desk lamp", "blender", "office chair", "radio", "toaster", "fan", "printer")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_CUSTOMERS = 250
_LABELLED = 0.7
_MIX_UP, _MIX_UP_EVERY = range(2000, 2400), 6000
_MIXED_UP = (("billing", "delivery"), ("returns", "billing"), ("delivery", "returns"))


def tickets() -> Iterator[dict[str, Any]]:
    """Most come with a label. Now and then a stretch of those has two classes mixed up."""
    rng, topics = random.Random(0), dict[int, str]()

    def topic() -> str:
        return rng.choices(list(_SAYINGS), _SHARES)[0]

    def saying(about: str) -> str:
        return rng.choice(_SAYINGS[about]).format(item=rng.choice(_ITEMS), day=rng.choice(_DAYS))

    for number in count():
        customer, kind = rng.randrange(_CUSTOMERS), rng.random()
        is_known = customer in topics
        truth = topics[customer] = topics[customer] if is_known and rng.random() < 0.8 else topic()
        text = rng.choice(_VAGUE) if is_known and kind < 0.15 else saying(truth)
        if kind > 0.85:
            text = ", and also ".join(rng.sample([text, saying(topic())], 2))
        text = f"{rng.choice(_OPENINGS)}{text[0].upper()}{text[1:]}.{rng.choice(_CLOSINGS)}"
        ticket = {
            "id": f"T-{10_000 + number}",
            "text": text,
            "customer": f"C-{100 + customer}",
            "channel": rng.choices(("chat", "email"), (3 if truth == "account" else 1, 1))[0],
            "days_since_order": round(rng.expovariate(1 / (4 if truth == "delivery" else 12))),
        }
        if rng.random() < _LABELLED:
            turn, place = divmod(number, _MIX_UP_EVERY)
            pair = _MIXED_UP[turn % len(_MIXED_UP)]
            is_mixed_up = place in _MIX_UP and truth in pair
            ticket["label"] = pair[1 - pair.index(truth)] if is_mixed_up else truth
        yield ticket
