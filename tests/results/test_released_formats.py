"""Files written in a released format must open in every later release. Never rewrite these fixtures."""

import json
from pathlib import Path

import numpy as np
import pytest

import pensolve

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "version1_predictions.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("kind", EXPECTED["predictions"])
@pytest.mark.parametrize("type", ["link", "response"])
def test_a_version_1_file_predicts_as_it_did_when_saved(kind, type):
    model = pensolve.load(HERE / "version1" / f"{kind}.json")
    predicted, expected = model.predict(EXPECTED["rows"], type=type), np.array(EXPECTED["predictions"][kind][type])
    if expected.dtype.kind == "U":
        np.testing.assert_array_equal(predicted, expected)
    else:
        np.testing.assert_allclose(predicted, expected, rtol=1e-12)
    assert model.summary().startswith("Model of")
