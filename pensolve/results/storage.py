"""Models as plain JSON, with a format version. docs/model-files.md describes the fields."""

import hashlib
import json
import math
import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from pensolve.data.encoding import Candidates, Categorical, Encoding, OffsetRule
from pensolve.data.response import Class, as_classes
from pensolve.errors import DataError
from pensolve.language.losses import Link
from pensolve.results.cross_validation import CrossValidation, Curve
from pensolve.results.model import Certificate, Formula, Model, StackReport, Training
from pensolve.results.outcome import Outcome
from pensolve.results.summary import METRICS, SCHEMES
from pensolve.writing import replacing
from pensolve_backends.arrays import Floats

Record = TypeVar("Record", Certificate, Formula, Training, OffsetRule, StackReport)

FORMAT = "pensolve model"
VERSION = 1
# Weights that were rounded by hand still sum to 1 within this much.
ROUNDED = 0.1
REFIT = "Fit and save the model again."


def save(model: Model, file: str | os.PathLike[str]) -> None:
    encoding, cv = model.encoding, model.cv
    document = {
        "format": FORMAT,
        "version": VERSION,
        "spec": model.spec,
        "outcome": asdict(model.outcome),
        "params": {name: value if math.isfinite(value) else str(value) for name, value in model.params.items()},
        "intercept": model.intercept,
        "coef": model.coef,
        "coef_std": model.coef_std,
        "objective": model.objective,
        "backend": model.backend,
        "certificate": asdict(model.certificate),
        "components": model.components,
        "stack": model.stack and asdict(model.stack),
        "training": asdict(model.training),
        "encoding": {
            "columns": list(encoding.columns),
            "categoricals": {encoding.columns[at]: asdict(found) for at, found in encoding.categoricals.items()},
            "missing": encoding.missing,
            "means": encoding.means,
            "offset": encoding.offset and asdict(encoding.offset),
            "array_width": encoding.array_width,
            "candidates": encoding.candidates and asdict(encoding.candidates),
        },
        "cv": cv
        and {name: value for name, value in asdict(cv).items() if name not in ("folds", "predictions", "scoring")},
        "formulas": list(map(asdict, model.formulas)),
        "warnings": model.warnings,
    }
    text = json.dumps(document, default=np.ndarray.tolist, ensure_ascii=False)
    with replacing(file) as draft:
        draft.write_text(f'{text.removesuffix("}")}, "checksum": "{_checksum(text)}"}}\n', encoding="utf-8")


def load(file: str | os.PathLike[str]) -> Model:
    """Open a model written by `Model.save`."""
    name = os.fspath(file)
    try:
        document = json.loads(content := Path(file).read_bytes())
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror}", file=name) from None
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"is not a whole model file: {error}", "It may be cut off, or another kind of file.", file=name
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError("is not a pensolve model file", "Write one with Model.save or 'pensolve fit -o'.", file=name)
    if (version := document.get("version")) != VERSION:
        advice = "Upgrade pensolve." if isinstance(version, int | float) and version > VERSION else REFIT
        raise DataError(f"has format version {version!r}, and this pensolve reads {VERSION}", advice, file=name)
    try:
        json.dumps(document, ensure_ascii=False).encode()  # an escape can spell half a character
        model = _model(document)
        _check_agreement(model)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"the field {error} is missing" if isinstance(error, KeyError) else str(error)
        raise DataError(f"this model file is damaged: {problem}", REFIT, file=name) from None
    if "checksum" in document and document["checksum"] != _checksum(content):
        advice = "Restore the original, or fit and save the model again."
        raise DataError("was changed after it was saved: its checksum does not match", advice, file=name)
    return model


def _checksum(text: str | bytes) -> str:
    """Digest the content in a form that spacing, key order, escapes and the spelling of numbers do not affect."""

    def number(digits: str) -> float:
        return float(digits) + 0.0  # some formatters write −0.0 as 0

    content = json.loads(text, parse_int=number, parse_float=number)
    content.pop("checksum", None)
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _model(document: dict[str, Any]) -> Model:
    encoding, outcome = _encoding(document["encoding"]), _outcome(document["outcome"])
    size, outputs = len(encoding.feature_names), [outcome.outputs] if outcome.link == "softmax" else []
    intercept, components = _numbers(document, "intercept", *outputs), document["components"]
    return Model(
        spec=_typed(document["spec"], str),
        coef=_numbers(document, "coef", size, *outputs),
        coef_std=_numbers(document, "coef_std", size, *outputs),
        intercept=intercept if outputs else float(intercept),
        params={name: float(value) for name, value in document["params"].items()},
        objective=float(_numbers(document, "objective")),
        backend=_typed(document["backend"], str),
        certificate=_record(Certificate, document["certificate"]),
        encoding=encoding,
        outcome=outcome,
        components=None if components is None else _numbers(document, "components", size, len(components[0])),
        stack=None if document["stack"] is None else _record(StackReport, document["stack"]),
        training=_record(Training, document["training"]),
        cv=None if document["cv"] is None else _cross_validation(document["cv"]),
        formulas=tuple(_record(Formula, saved) for saved in document.get("formulas", [])),
        warnings=tuple(_typed(document.get("warnings", []), list)),
    )


def _check_agreement(model: Model) -> None:
    """Refuse fields that are each well formed, but that no one fit gives."""
    link, classes, candidates = model.outcome.link, len(model.outcome.classes or ()), model.encoding.candidates
    if not model.coef.size:
        raise ValueError("it has no features")
    counts = {"logit": (0, 2), "sign": (2,), "softmax": (classes or 2,), "mixture": (classes,)}
    if classes not in counts.get(link, (0,)):
        raise ValueError("its classes do not agree with its link")
    widths = {len(own) for own in candidates.members.values()} if candidates else set()
    if (link == "mixture") != bool(widths) or not widths <= ({1, 2} if classes == 2 else {classes or 1}):
        raise ValueError("its candidates do not agree with its outcome")
    if (candidates or model.stack) and (model.coef.min() < 0 or abs(math.fsum(model.coef.flat) - 1) > ROUNDED):
        raise ValueError("its weights are not those of an average")
    if model.stack and model.stack.metric not in METRICS:
        raise ValueError(f"the metric {model.stack.metric!r} is unknown to this version")


def _outcome(saved: dict[str, Any]) -> Outcome:
    loss, link, positive = _typed(saved["loss"], str), saved["link"], _typed(saved["positive"], int)
    if link not in get_args(Link):
        raise ValueError(f"the link {link!r} is unknown to this version")
    classes = None if saved["classes"] is None else as_classes([_typed(label, Class) for label in saved["classes"]])
    if positive not in (0, 1) or (classes is not None and (len(classes) < 2 or np.unique(classes).size < len(classes))):
        raise ValueError("its classes do not agree with each other")
    return Outcome(loss, link, classes, positive)


def _candidates(saved: dict[str, Any], columns: int) -> Candidates:
    members = {name: [_typed(column, int) for column in own] for name, own in saved["members"].items()}
    if sorted(column for own in members.values() for column in own) != list(range(columns)):
        raise ValueError("its candidates do not agree with its columns")
    in_order = sorted(members.items(), key=lambda member: min(member[1]))  # a formatter may have sorted the keys
    return Candidates(dict(in_order), _typed(saved["log"], bool))


def _encoding(saved: dict[str, Any]) -> Encoding:
    columns, categoricals = _typed(saved["columns"], list), {}
    for name, found in sorted(saved["categoricals"].items(), key=lambda item: columns.index(item[0])):
        levels = tuple(_typed(found["levels"], list))
        shares = _numbers(found, "shares", len(levels))
        categoricals[columns.index(name)] = Categorical(levels, shares, _typed(found["ordered"], bool))
    if saved["missing"] not in ("error", "drop", "mean"):
        raise ValueError(f"missing is {saved['missing']!r}")
    means = _numbers(saved, "means", len(columns) - len(categoricals)) if saved["missing"] == "mean" else None
    offset = None if saved["offset"] is None else _record(OffsetRule, saved["offset"])
    candidates = None if saved["candidates"] is None else _candidates(saved["candidates"], len(columns))
    width = _typed(saved["array_width"], int | None)
    return Encoding(columns, categoricals, saved["missing"], means, offset, width, candidates)


def _cross_validation(saved: dict[str, Any]) -> CrossValidation:
    curves = []
    for curve in saved["curves"]:
        values = np.array(curve["values"], dtype=float).reshape(-1)
        mean, se = (_numbers(curve, name, len(values)) for name in ("mean", "se"))
        setting = {name: float(value) for name, value in curve["setting"].items()}
        curves.append(Curve(setting, values, mean, se, _numbers(curve, "scores", len(curve["scores"]), len(values))))
    chosen = float(saved["lambda_min"]), float(saved["lambda_1se"])
    name, scheme, metric, rule = (_typed(saved[key], str) for key in ("name", "scheme", "metric", "rule"))
    known = scheme in SCHEMES and metric in METRICS and len({tuple(curve.setting) for curve in curves}) == 1
    if not (known and np.isin(chosen, curves[saved["best"]].values).all()):
        raise ValueError("its tuning does not agree with itself")
    return CrossValidation(name, scheme, metric, rule, curves, saved["best"], *chosen)


def _numbers(saved: dict[str, Any], key: str, *shape: int) -> Floats:
    numbers = np.array(saved[key], dtype=float)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise ValueError(f"{key} should hold {math.prod(shape):,} finite number(s)")
    return numbers


def _record(kind: type[Record], saved: dict[str, Any]) -> Record:
    hints = get_type_hints(kind)
    return kind(*(_typed(saved[field.name], hints[field.name]) for field in fields(kind)))


def _typed(value: Any, kind: Any) -> Any:
    """Return a value that has the type asked for. Every list checked here is one of strings."""
    kind = list if get_origin(kind) is list else int | float if kind is float else kind
    if not isinstance(value, kind) or (kind is list and not all(isinstance(item, str) for item in value)):
        raise TypeError(f"{str(value)[:40]} has the wrong type")
    return float(value) if kind == int | float else value
