import json

import numpy as np
import pytest
from builders import STACK, close, homes, row_weights, same_fit
from losses.outcomes import class_stack

import pensolve
from pensolve import DataError

TABLE = homes().assign(base=row_weights())
TABLE.loc[3, "age"] = TABLE.loc[5, "region"] = None
FULL = "penalty: elastic_net(λ, α); λ = [1, 0.1]; α = [0.5, 1]; missing: mean; offset: log(base); tune: cv(3, rule=1se)"


@pytest.fixture(scope="module")
def model():
    return pensolve.fit(FULL, TABLE)


@pytest.fixture
def file(model, tmp_path):
    model.save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    "spec", [FULL, f"{STACK}; features: size, base", "constraint: between(0, cap); cap = inf; missing: drop"]
)
def test_a_loaded_model_is_the_saved_one(spec, tmp_path):
    (model := pensolve.fit(spec, TABLE)).save(file := tmp_path / "model.json")
    loaded = pensolve.load(file)
    same_fit(loaded, model, 0)
    close(loaded.predict(TABLE), model.predict(TABLE), 0)
    for name in "params", "feature_names", "backend", "certificate", "formulas":
        assert getattr(loaded, name) == getattr(model, name)
    assert loaded.summary() == model.summary()
    loaded.save(again := tmp_path / "again.json")
    assert again.read_bytes() == file.read_bytes()


def test_the_file_is_plain_json_with_a_version_the_spec_and_nothing_per_row(file):
    def longest(value):
        if isinstance(value, dict):
            return max(map(longest, value.values()), default=0)
        return max([len(value), *map(longest, value)]) if isinstance(value, list) else 0

    document = json.loads(file.read_bytes(), parse_constant=pytest.fail)
    assert (document["version"], document["spec"]) == (1, FULL)
    assert longest(document | {"formulas": None}) < 10


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "not a whole"),
        (b"\x80\x04K\x01.", "not a whole"),
        (b"[" * 10**5, "not a whole"),
        (b"[1]", "not a pensolve"),
    ],
    ids=["empty", "pickle", "deep", "other JSON"],
)
def test_another_kind_of_file_is_refused(file, content, says):
    file.write_bytes(content)
    with pytest.raises(DataError, match=says):
        pensolve.load(file)


def test_a_file_cut_off_or_absent_is_refused(file):
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(DataError, match="cut off"):
        pensolve.load(file)
    with pytest.raises(DataError, match="cannot be read"):
        pensolve.load(file.with_name("absent.json"))


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"version": 999}, "Upgrade"),
        ({"version": "one"}, "save the model again"),
        ({"intercept": 1.25}, "changed after it was saved"),
        ({"spec": "penalty: ridge(1)"}, "changed after it was saved"),
        ({"checksum": None}, "changed after it was saved"),
        ({"coef": [1.0]}, "damaged"),
        ({"intercept": np.nan}, "damaged"),
        ({"encoding": None}, "damaged"),
        ({"certificate": {}}, "damaged"),
        ({"cv": []}, "damaged"),
        ({"outcome": {"loss": "new", "link": "unheard of", "classes": None, "positive": 1}}, "unknown"),
    ],
    ids=str,
)
def test_a_changed_field_is_refused(file, change, says):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | change))
    with pytest.raises(DataError, match=says):
        pensolve.load(file)


def test_the_last_digit_of_a_coefficient_counts_as_an_edit(file):
    document = json.loads(file.read_bytes())
    document["coef"][0] = np.nextafter(document["coef"][0], np.inf)
    file.write_text(json.dumps(document))
    with pytest.raises(DataError, match="checksum"):
        pensolve.load(file)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("spec", "table"), [(FULL, TABLE), ("loss: log_score; constraint: simplex", class_stack(2)[1].iloc[:, ::-1])]
)
def test_reformatting_is_no_edit(spec, table, encoding, tmp_path):
    def as_javascript_writes_it(digits):
        return int(float(digits)) if float(digits).is_integer() else float(digits)

    (model := pensolve.fit(spec, table)).save(file := tmp_path / "model.json")
    document = json.loads(file.read_bytes(), parse_float=as_javascript_writes_it)
    file.write_text(json.dumps(document, indent=2, sort_keys=True), encoding=encoding, newline="\r\n")
    loaded = pensolve.load(file)
    assert loaded.feature_names == model.feature_names
    close(loaded.predict(table, type="link"), model.predict(table, type="link"), 0)


def test_no_field_can_be_left_out(file):
    document = json.loads(file.read_bytes())
    for key in document.keys() - {"checksum"}:
        file.write_text(json.dumps({other: value for other, value in document.items() if other != key}))
        with pytest.raises(DataError):
            pensolve.load(file)


def test_a_failed_save_leaves_the_old_file_and_no_other(model, file, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file.write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(pensolve.PensolveError, match="No space"):
        model.save(file)
    assert [found.read_text() for found in file.parent.iterdir()] == ["old"]
