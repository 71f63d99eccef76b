"""Released model files with fields changed and the checksum removed, or with bytes damaged."""

import json
import math
import random
from contextlib import suppress
from pathlib import Path

import pensolve

FILES = sorted(Path(__file__).parent.glob("results/version*/*.json"))
NUMBERS = [0, 1, -1, 2, 0.5, -0.0, 1e308, -1e308, 5e-324, 10**12, 2**63, 10**400, math.inf, math.nan, True, False]
TEXTS = ["", "1", "nan", "inf", "{x}", "$\\x$", "<b>", "\0", "\ud800", "x" * 300, "mean", "softmax", "mixture", "logit"]
OTHERS = [None, [], {}, [[]], [None], [0], [[0]], {"": 0}]
TYPES = ["response", "link", "proba"]
# A page takes as long as a hundred of the other views.
SHARE_REPORTED = 0.03


def places(node):
    """Yield every container below a node with each of its keys; of a list, only the ends."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else sorted({0, len(node) - 1}) if node else ():
            yield node, key
            yield from places(node[key])


def like(value, draw):
    """Return something of the same type and shape, which gets past the first checks."""
    if isinstance(value, list):
        same = like(value[0], draw) if value and draw.random() < 0.5 else None
        return [same or like(item, draw) for item in value]
    return draw.choice(TEXTS if isinstance(value, str) else NUMBERS)


def change(document, draw):
    owner, key = draw.choice(list(places(document)))
    other = json.loads(draw.choice(FILES).read_bytes())
    donors = [donor[key] for donor, name in places(other) if name == key]
    value, kind = owner[key], draw.randrange(8)
    if kind == 0:
        del owner[key]
    elif kind == 1:
        owner[key] = json.loads(json.dumps(draw.choice(NUMBERS + TEXTS + OTHERS)))
    elif kind == 2:
        owner[key] = draw.choice([[value], value * 2, value[:1], value[::-1]]) if isinstance(value, list) else [value]
    elif kind == 3 and isinstance(owner, dict):
        owner[draw.choice(TEXTS)] = owner.pop(key)
    elif kind < 6 and donors:
        owner[key] = draw.choice(donors)
    else:
        owner[key] = like(value, draw)


def attempt(seed, folder):
    draw = random.Random(seed)
    original = draw.choice(FILES)
    document = json.loads(original.read_bytes())
    document.pop("checksum", None)
    for _ in range(draw.choice([1, 1, 1, 2, 3])):
        change(document, draw)
    content = json.dumps(document).encode()
    if draw.random() < 0.1:
        at, scrap = draw.randrange(len(content)), draw.choice([b"", draw.randbytes(1), b"[" * 5000, b"9" * 5000])
        content = content[:at] + scrap + content[at + draw.choice([0, 1, 20, len(content)]) :]
    (file := folder / "model.json").write_bytes(content)
    model, rows = pensolve.load(file), json.loads(Path(f"{original.parent}_predictions.json").read_bytes())["rows"]
    views = [model.summary, model._repr_html_, model.to_frame, lambda: model.cv and model.cv.table]
    views += [lambda: model.predict(rows), lambda: model.predict_proba(rows), lambda: model.save(file)]
    views += [lambda: model.write_predictions(rows, folder / "out.csv", type=draw.choice(TYPES))]
    views += [lambda: model.report(folder / "report.html")] * (draw.random() < SHARE_REPORTED)
    for view in views:
        with suppress(pensolve.PensolveError):
            view()
