"""The server, as clients that others wrote find it."""

import subprocess
import sys

import numpy as np
import pytest
import tritonclient.http as triton

from tests.serve.payments import OPTIONS, learned
from tests.support.http import serve, start_without_input
from tests.support.waiting import wait_for


def tensor(name, datatype, values, binary):
    array = np.array(values, triton.triton_to_np_dtype(datatype))
    return triton.InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, binary)


@pytest.mark.parametrize("binary", [True, False])
def test_tritons_client(shop, binary):
    ids = [f"triton-{binary}-{n}" for n in range(2)]
    inputs = [
        tensor("id", "BYTES", ids, binary),
        tensor("amount", "FP32", [[905.1], [21.5]], binary),
        tensor("card", "BYTES", ["card-1", "kärtchen"], binary),
        tensor("place", "INT64", [[1, 2], [3, 4]], binary),
    ]
    names = ("prediction", "score", "id")
    outputs = None if binary else [triton.InferRequestedOutput(n, False) for n in names]

    def infer():
        try:
            how = {"request_compression_algorithm": "gzip" if binary else None}
            return client.infer(shop.name, inputs, outputs=outputs, request_id="r7", **how)
        except triton.InferenceServerException as error:
            if error.status() != "503":
                raise

    with triton.InferenceServerClient(f"127.0.0.1:{shop.server.port}") as client:
        result = wait_for(infer, "an inference")
        assert client.is_server_live()
        wait_for(lambda: client.is_server_ready() and client.is_model_ready(shop.name), "readiness")
        assert not client.is_model_ready("another")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        described = client.get_model_metadata(shop.name)["inputs"]
        assert {"name": "amount", "datatype": "FP64", "shape": [-1]} in described
        with pytest.raises(triton.InferenceServerException, match="'card': it has 1 rows"):
            client.infer(shop.name, [inputs[1], tensor("card", "BYTES", ["a"], binary)])

    assert result.get_response()["id"] == "r7"
    assert list(result.as_numpy("prediction").astype(str)) == ["fraud", "ok"]
    shop.server.label([{"id": ids[0], "label": "fraud"}, {"id": ids[1], "label": "ok"}])
    examples = sorted(learned(shop, f"triton-{binary}", 2), key=lambda each: each["id"])
    assert list(result.as_numpy("score")) == [each["served"]["score"] for each in examples]
    features = examples[1]["features"]
    assert (features["amount"], features["card"], features["place"]) == (21.5, "kärtchen", [3, 4])


def test_schemathesis_finds_no_server_error(narrow_app, tmp_path):
    """A 503 says that Kafka was slow, which a busy machine can bring about."""
    worker, server = start_without_input(narrow_app, *OPTIONS), serve(narrow_app)
    (tmp_path / "schemathesis.toml").write_text(
        '[checks.not_a_server_error]\nexpected-statuses = ["2xx", "4xx", "503"]\n'
    )
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = ["--checks", checks, "--max-examples", "25", "--generation-deterministic"]
    options += ["--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    narrow_app.drain(f"{narrow_app.name}.http")
    assert list(narrow_app.read(narrow_app.rejected)) == []
    server.stop()
    worker.stop()
