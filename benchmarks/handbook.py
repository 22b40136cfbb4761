"""The Fraud Detection Handbook's protocol on cards, with its fields and the peers that get them.

As in its chapter 3: a week to train on, a week in which its labels come, and a week to score.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

DAY = pd.Timedelta(days=1)
TRAINED_FROM, SCORED_FROM = pd.Timestamp("2018-07-25"), pd.Timestamp("2018-08-08")
DELAY_DAYS = 7
WINDOW_DAYS = (1, 7, 30)
PEERS = {
    "The Handbook's random forest": RandomForestClassifier(random_state=0),
    "LightGBM, its defaults": LGBMClassifier(verbose=-1, n_jobs=1),
    "LightGBM, small trees and a slow rate": LGBMClassifier(
        num_leaves=8, learning_rate=0.03, n_estimators=300, reg_lambda=10, verbose=-1, n_jobs=1
    ),
}


def load_cards(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "cards.csv.gz", parse_dates=["time"])


def scored_rows(cards: pd.DataFrame) -> NDArray[np.bool_]:
    """The last week, without the customers whose cards would have been blocked by each day."""
    frauds = cards[(cards.label == 1) & (cards.time >= TRAINED_FROM)]
    first_fraud = cards.customer.map(frauds.groupby("customer").time.min()).dt.normalize()
    is_blocked = first_fraud < cards.time.dt.normalize() - DELAY_DAYS * DAY
    return ((cards.time >= SCORED_FROM) & ~is_blocked).to_numpy()


def figures(truth: Any, scores: Any) -> list[str]:
    """ROC AUC and average precision."""
    return [f"{100 * of(truth, scores):.1f}" for of in (roc_auc_score, average_precision_score)]


def fields(cards: pd.DataFrame) -> pd.DataFrame:
    """Its 15. A terminal's windows end a week back, since later labels are not known."""
    made = {"amount": cards.amount, "weekend": cards.time.dt.weekday >= 5}
    made["night"] = cards.time.dt.hour <= 6
    unknown = _window(cards, "terminal", "label", DELAY_DAYS)
    for days in WINDOW_DAYS:
        count, total = _window(cards, "customer", "amount", days)
        made |= {f"customer_count_{days}": count, f"customer_mean_{days}": total / count}
        count, total = _window(cards, "terminal", "label", DELAY_DAYS + days) - unknown
        made[f"terminal_count_{days}"] = count
        made[f"terminal_risk_{days}"] = total / np.maximum(count, 1)
    return pd.DataFrame(made).astype(float)


def peer_scores(cards: pd.DataFrame, rows: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
    made = fields(cards)
    week = cards.time.between(TRAINED_FROM, TRAINED_FROM + 7 * DAY, inclusive="left")
    return {
        name: model.fit(made[week], cards.label[week]).predict_proba(made[rows])[:, 1]
        for name, model in PEERS.items()
    }


def _window(cards: pd.DataFrame, entity: str, field: str, days: int) -> NDArray[Any]:
    """For each record, the count and the sum of its entity's in those days, itself among them."""
    seconds = (cards.time - cards.time.min()).dt.total_seconds().to_numpy()
    places = cards[entity].factorize()[0] * 1e9 + seconds
    order = np.argsort(places, kind="stable")
    starts = np.searchsorted(places[order], places[order] - days * 86400, "right")
    sums = np.concatenate([[0], cards[field].to_numpy()[order].cumsum()])
    found = np.empty((2, len(cards)))
    found[:, order] = np.arange(1, len(cards) + 1) - starts, sums[1:] - sums[starts]
    return found
