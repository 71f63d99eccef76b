"""Files written in a released format must open in every later release. Never rewrite these fixtures."""

import json
from pathlib import Path

import numpy as np
import pytest

import pensolve
from pensolve.language.losses import LOSSES

# Each folder of models has a file beside it, with some rows and what every model predicted for them when saved.
FIXTURES = sorted(Path(__file__).parent.glob("version*/*.json"))


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: file.stem)
@pytest.mark.parametrize("type", ["link", "response"])
def test_a_released_file_predicts_as_it_did_when_saved(file, type):
    recorded = json.loads(Path(f"{file.parent}_predictions.json").read_bytes())
    model = pensolve.load(file)
    predicted, expected = model.predict(recorded["rows"], type=type), recorded["predictions"][file.stem][type]
    if predicted.dtype.kind == "f":
        np.testing.assert_allclose(predicted, np.array(expected, float), rtol=1e-12)
    else:
        assert predicted.tolist() == expected
    assert model.summary().startswith("Model of")


def test_every_loss_has_a_fixture():
    assert {pensolve.load(file).outcome.loss for file in FIXTURES} >= set(LOSSES)
