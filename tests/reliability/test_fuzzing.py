import pytest
from fuzz import is_accepted

# Beyond the first few hundred, these seeds each found a fault.
SEEDS = {
    "specs": [*range(400), 1018, 2361, 4783, 5321, 18219, 53476, 53571, 65901],
    "models": [*range(300), 473, 488, 1061, 1143, 1397, 2498, 3052, 3103, 3352, 26771, 63256],
}


@pytest.mark.parametrize("fuzzer", SEEDS)
def test_any_input_is_accepted_or_refused_with_our_own_error(fuzzer, tmp_path):
    assert {is_accepted(fuzzer, seed, tmp_path) for seed in SEEDS[fuzzer]} == {True, False}
