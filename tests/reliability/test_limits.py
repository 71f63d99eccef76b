import cProfile
import json
import pstats
import subprocess
import sys

import numpy as np
import pytest
from builders import close

import pensolve

LONG_SPECS = {
    "terms": "group g{0} = x{0}; a{0} = 0.5; penalty: lasso(a{0}, factors={{x{0}: 2}}) on g{0}",
    "constraints": "constraint: x{0} + x{1} <= 9 and x{0} >= 0; penalty: ridge(1) on x{0}",
}


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the address space")
def test_past_each_limit_comes_its_own_refusal_within_a_cap_on_memory_and_time():
    import limits

    done = subprocess.run([sys.executable, limits.__file__], capture_output=True, encoding="utf-8")
    said = {line["case"]: line["message"] for line in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 0, done.stderr
    assert {name: said[name] for name, (says, _) in limits.CASES.items() if says not in said[name]} == {}


@pytest.mark.parametrize("line", LONG_SPECS.values(), ids=LONG_SPECS)
def test_the_work_on_a_spec_grows_in_step_with_its_length(line):
    def calls(count):
        spec = "\n".join(line.format(at, (at + 1) % count) for at in range(count))
        X = np.random.default_rng(0).normal(size=(10, count))
        (profile := cProfile.Profile()).runcall(pensolve.explain, spec, X, X[:, 0])
        return pstats.Stats(profile).total_calls

    calls(2)  # imports are no part of it
    assert calls(400) < 10.5 * calls(40)


def test_the_empty_text_is_least_squares():
    X = np.random.default_rng(0).normal(size=(10, 2))
    close(pensolve.fit("", X, X @ [1, 2]).coef, [1, 2])


def test_classes_too_long_for_an_integer_are_text(tmp_path):
    labels = [str(10**30 + at % 2) for at in range(20)]
    (file := tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{at % 7},{y}\n" for at, y in enumerate(labels)))
    pensolve.fit("loss: logistic; penalty: ridge(1)", file).write_predictions(file, output := tmp_path / "out.csv")
    assert set(output.read_text().split()[1:]) == set(labels)
