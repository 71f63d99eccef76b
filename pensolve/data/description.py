"""What results say of their data, wherever its rows are."""

from dataclasses import dataclass

from pensolve.data.encoding import Encoding
from pensolve.results.outcome import Outcome


@dataclass(frozen=True)
class Description:
    """`parts` names the column of each role in `Roles.parts`. `rows` counts those in use, out of `rows_given`."""

    encoding: Encoding
    outcome: Outcome
    parts: dict[str, str]
    rows: int
    rows_given: int

    @property
    def response_name(self) -> str:
        return self.parts.get("y", "the observed outcomes")
