"""Keep measurements in a JSON file, by part and row."""

import json
from dataclasses import asdict


def load(file):
    return json.loads(file.read_text(encoding="utf-8"))


def add(file, part, row, record):
    """Replace one row and keep the others, so that a file can be filled by several runs."""
    results = load(file) if file.exists() else {}
    results.setdefault(part, {})[row] = record
    file.write_text(json.dumps(results, default=asdict), encoding="utf-8")
