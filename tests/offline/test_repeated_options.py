import json

import pytest


def test_lists_given_twice_add_up(cli, tmp_path):
    rows, out = tmp_path / "rows.csv", tmp_path / "out.jsonl"
    rows.write_text("shop,order,a,b,x,label\ns,1,2,3,4,yes\n")
    twice = ["--id-field", "shop", "--id-field", "order", "--copy", "a", "--copy", "b,a"]
    together = ["--id-field", "shop,order", "--copy", "a,b"]
    outputs = []
    for options in (twice, together):
        assert cli("evaluate", rows, "--predictions", out, *options)[0] == 0
        outputs.append(json.loads(out.read_text()))
    assert outputs[0] == outputs[1]
    assert outputs[0]["fields"] == {"a": 2, "b": 3}


@pytest.mark.parametrize(
    ("command", "twice"),
    [
        ("run", "--label-field=a --label-field b"),
        ("run", "--no-learn --no-learn"),
        ("forget", "--since 1h --since 2h"),
        ("checkpoint show", "--name a --name b"),
    ],
)
def test_any_other_option_given_twice_is_refused(cli, command, twice):
    status, _, errors = cli(*command.split(), *twice.split())
    assert status == 2
    assert f"{twice.split()[0].split('=')[0]} is given more than once" in errors


def test_schema_lists_only_the_options_that_shape_a_prediction(cli):
    text = cli("schema", "--help")[1]
    assert "--positive" in text
    assert "--ignore" not in text
