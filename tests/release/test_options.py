"""Every command takes the release's options and variables, with the same defaults."""

import click
import pytest

MODELS = ["adaptive", "paper", "ran", "ran-mrg", "takagi-sugeno", "kmeans"]

# By option: its default, and then values that it takes. A default of False marks a flag.
LOGS = {
    "--log-format": ["text", "json"],
    "--log-level": ["info", "debug", "warning", "error"],
}
CLUSTER = {
    "--brokers": [None, "a:1,b:2"],
    "--kafka-property": [None, "linger.ms=5"],
    "--kafka-config": [None, __file__],
}
FIELDS = {"--id-field": ["id", "meta.ref"], "--label-field": ["label", "outcome"]}
PARTITION = FIELDS | {
    "--model": [None, *MODELS],
    "--max-units": [None, 1, 100_000],
    "--tolerant-distance": [None, 0.5],
    "--partitions": [None, 4],
    "--initial-records": [None, 50],
    "--similarity": [None, "euclidean", "mahalanobis", "incremental"],
    "--ignore": [None, "a,b"],
    "--top": [3, 1],
    "--label-store-records": [100_000, 0],
    "--label-store-megabytes": [32, 0],
    "--label-store-hours": [168, 0, 0.5],
    "--max-rejected": [0.95, 0, 1],
}
FILE = {
    "--encoding": [None, "cp1252"],
    "--separator": [None, ";"],
    "--decimal-separator": [None, ".", ","],
    "--label-delay": [0, 1000],
}
CHECKPOINT = {**LOGS, **CLUSTER, "--name": [None, "a"], "--input": [None, "a"]}
CHECKPOINT["--partition"] = [None, 0]
OPTIONS = {
    "demo": {"--model": MODELS, "--json": [False]},
    "run": {
        **LOGS,
        **CLUSTER,
        **PARTITION,
        "--input": [None, "a"],
        "--name": [None, "a"],
        "--format": ["json", "msgpack", "avro"],
        "--schema-registry": [None, "http://localhost:8081"],
        "--no-learn": [False],
        "--follow": [None, "a"],
        "--chunk-size": [1000, 1, 1_000_000],
        "--chunk-wait": [0.1, 0, 60],
        "--checkpoint-interval": [30, 0, 0.5],
        "--skip-expired": [False],
        "--no-manage-topics": [False],
        "--metrics-host": ["127.0.0.1", "0.0.0.0"],
        "--metrics-port": [9464, 0, 65535],
    },
    "produce": {
        **LOGS,
        **CLUSTER,
        **FILE,
        **FIELDS,
        "--topic": [None, "a"],
        "--format": ["json", "msgpack"],
        "--rate": [None, 0.5],
        "--loop": [False],
    },
    "evaluate": {
        **LOGS,
        **FILE,
        **PARTITION,
        "--holdout": [None, __file__],
        "--predictions": [None, "a.jsonl"],
        "--save": [None, "a.model"],
        "--plot": [None, "a.png"],
        "--json": [False],
        "--chunk-size": [1000, 1],
    },
    "checkpoint show": CHECKPOINT | {"--json": [False]},
    "checkpoint export": CHECKPOINT,
    "checkpoint import": CHECKPOINT,
}
REQUIRED = {
    "run": ["--input", "a"],
    "produce": [__file__, "--topic", "a"],
    "evaluate": [__file__],
    "checkpoint export": ["a.model"],
    "checkpoint import": [__file__],
}
each_command = pytest.mark.parametrize("name", OPTIONS)


@pytest.fixture
def command(name, cli, monkeypatch):
    """The command that `ranlsh NAME` would run."""
    found = []
    monkeypatch.setattr(click.Context, "get_help", lambda context: found.append(context.command))
    assert cli(*name.split(), "--help")[0] == 0
    return found[0]


def parse(command, name, *arguments):
    """By option, the value that the command gets."""
    values = command.make_context(name, [*REQUIRED.get(name, []), *map(str, arguments)]).params
    return {option: values.get(each.name) for each in command.params for option in each.opts}


@each_command
def test_defaults(command, name):
    found = {
        option: each.to_info_dict()["default"] for each in command.params for option in each.opts
    }
    assert {option: found[option] for option in OPTIONS[name]} == {
        option: values[0] for option, values in OPTIONS[name].items()
    }


@each_command
def test_each_value_is_taken_from_the_option_and_from_its_variable(command, name, monkeypatch):
    for option, (default, *values) in OPTIONS[name].items():
        variable = "RANLSH_" + option[2:].upper().replace("-", "_")
        [parameter] = [each for each in command.params if option in each.opts]
        assert parameter.envvar == variable
        if option in REQUIRED.get(name, []):
            continue
        for value in values or [True]:
            given = parse(command, name, *([option] if default is False else [option, value]))
            assert given[option] != parse(command, name)[option]
            with monkeypatch.context() as environment:
                environment.setenv(variable, str(value))
                assert parse(command, name) == given


@pytest.mark.parametrize("name", [name for name in OPTIONS if "--brokers" in OPTIONS[name]])
def test_kafka_properties_have_a_short_option_that_repeats(command, name):
    assert parse(command, name, "-X", "a=1", "-X", "b=2")["--kafka-property"] == ("a=1", "b=2")


@pytest.mark.parametrize("arguments", ["-h", "--help", "--version", "run -h"])
def test_help_and_version(cli, arguments):
    status, output, _ = cli(*arguments.split())
    assert status == 0
    assert "ranlsh" in output
