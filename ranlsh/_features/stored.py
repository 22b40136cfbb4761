"""A schema as a model file holds it."""

import numpy as np

from ranlsh._features.adoption import in_order
from ranlsh._features.prose import Prose
from ranlsh._features.schema import TALLY, Column, Group, Schema
from ranlsh._learners.contract import State
from ranlsh._storage.records import from_columns, to_columns


def meaning_of(schema: Schema) -> State:
    return vars(schema) | {
        "columns": list(map(vars, schema.columns)),
        "groups": list(map(vars, schema.groups)),
        "prose": {name: vars(prose) for name, prose in schema.prose.items()},
        "strays": {name: in_order(values) for name, values in sorted(schema.strays.items())},
        "tallies": to_columns(schema.tallies),
    }


def schema_from(state: State) -> Schema:
    parts: State = {
        "columns": [Column(**column) for column in state["columns"]],
        "groups": [Group(**group) for group in state["groups"]],
        "prose": {name: Prose(**prose) for name, prose in state["prose"].items()},
        "tallies": from_columns(state["tallies"], TALLY),
        "group_tallies": state.get("group_tallies", np.zeros(len(state["groups"]), np.int64)),
    }
    return Schema(**state | parts)
