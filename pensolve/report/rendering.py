"""Fill the templates. Every value is escaped, so users' names stay text."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from pensolve.text import printable


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("pensolve.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # What a macro returns is markup, of a subclass of str, and has been through this already.
        finalize=lambda value: printable(value, keep="\n\t") if type(value) is str else value,
    )
