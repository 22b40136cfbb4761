import pytest

from tests.fuzz.producer import INPUTS
from tests.fuzz.serving import fuzz


@pytest.mark.parametrize(("format", "envelope"), INPUTS)
def test_no_record_stops_a_partition_or_makes_an_output_that_kafka_refuses(
    registry, format, envelope
):
    for seed in range(2):
        predicted, rejected = fuzz(seed, format, envelope, registry, 100)
        assert predicted > 10
        assert rejected > 3
