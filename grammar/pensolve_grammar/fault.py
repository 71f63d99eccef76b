"""The one error that parsing raises."""

from pensolve_grammar.syntax import Span


class SyntaxFault(Exception):
    """Text that is not a spec: what is wrong, where, and perhaps what to write instead."""

    def __init__(self, message: str, span: Span, advice: str = "") -> None:
        super().__init__(message)
        self.message, self.span, self.advice = message, span, advice
