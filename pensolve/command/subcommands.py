"""Each subcommand turns its options into one call of the Python interface, and prints the result."""

from collections.abc import Iterable
from dataclasses import asdict
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

import pensolve
from pensolve.command.output import check_outputs, print_json, write_plot
from pensolve.errors import SpecError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

SpecArgument = Annotated[str, typer.Argument(metavar="SPEC", help="A spec's file, or its text.")]
DATA_HELP = (
    "A CSV or TSV file (also gzipped), a Parquet, Arrow, xlsx or svmlight file, or - for standard input. "
    "Parquet and CSV may also be a folder or a quoted pattern, of any size."
)
DataArgument = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]
Response = Annotated[str | None, typer.Option(metavar="COLUMN", help="The outcome, in place of the spec's.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="As in λ=0.1 or 'α=[0.5, 1]'.")]
Backend = Annotated[str | None, typer.Option(metavar="NAME", help="auto, native, osqp, cvxpy or 'cvxpy(SCS)'.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Read DATA on this Dask scheduler's workers.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result here, as PNG, SVG or PDF.")]
TableOutput = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the table here, as CSV or .parquet.")
]


class PredictionType(StrEnum):
    response = "response"
    link = "link"
    proba = "proba"


def _show_version(asked: bool) -> None:
    if asked:
        print(f"pensolve {version('pensolve')}")
        raise typer.Exit


def _examples(*calls: str) -> str:
    """Return the end of a help page. The backspace keeps the lines from being wrapped."""
    return "\b\nExamples:" + "".join(f"\n  pensolve {call}" for call in calls)


@app.callback(
    epilog=_examples(
        'fit "penalty: lasso(λ)" data.csv --response price -o model.json',
        "predict model.json new.csv --keep id",
        "fit --help",
    )
)
def _root(
    _: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Fit penalized models from a few lines of text, with every solution certified."""


@app.command(
    epilog=_examples(
        'fit "penalty: lasso(λ)" data.csv --response price',
        "fit spec.pen data.csv -o model.json --report fit.html",
        "fit spec.pen data.csv --set λ=0.1 --json",
    )
)
def fit(
    spec: SpecArgument,
    data: DataArgument,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model here.")] = None,
    plot: Plot = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained HTML page here.")] = None,
    response: Response = None,
    settings: Settings = None,
    backend: Backend = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Fit one model, tuning whatever has no single value."""
    check_outputs(data, spec=_spec(spec), model=output, plot=plot, report=report)
    model = pensolve.fit(_spec(spec), _data(data, scheduler), response, params=_params(settings), backend=backend)
    if output:
        model.save(output)
    if plot:
        write_plot(model.plot(), plot)
    if report:
        model.report(report)
    if as_json:
        coef = dict(zip(model.feature_names, model.coef.tolist(), strict=True))
        print_json(
            {"coef": coef} | {key: getattr(model, key) for key in ("intercept", "params", "objective", "backend")}
        )
    else:
        print(model.summary())


@app.command(
    epilog=_examples(
        'path "penalty: ridge(λ)" data.csv --response price --plot path.png',
        'path spec.pen data.csv --set "λ=logspace(0.01, 1, 20)" -o path.parquet',
    )
)
def path(
    spec: SpecArgument,
    data: DataArgument,
    output: TableOutput = None,
    plot: Plot = None,
    response: Response = None,
    settings: Settings = None,
    backend: Backend = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Fit at each value of one hyperparameter, a row for each."""
    from pensolve.results.table_files import write_table

    check_outputs(data, spec=_spec(spec), table=output, plot=plot)
    fits = pensolve.path(_spec(spec), _data(data, scheduler), response, params=_params(settings), backend=backend)
    if plot:
        write_plot(fits.plot(), plot)
    if output or not as_json:
        write_table([fits.to_frame()], output)
    if as_json:
        coef = dict(zip(fits.feature_names, fits.coef.swapaxes(0, 1), strict=True))
        print_json(
            {"coef": coef} | {key: getattr(fits, key) for key in ("lambdas", "intercept", "objective", "backend")}
        )


@app.command(
    epilog=_examples(
        "predict model.json new.csv --keep id -o predictions.csv",
        "predict model.json new.csv --type link -o scores.parquet",
    )
)
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file saved by 'fit -o'.")],
    data: DataArgument,
    output: TableOutput = None,
    keep: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Copy this column, as written.")] = None,
    kind: Annotated[
        PredictionType, typer.Option("--type", help="Mean or label, η, or probabilities.")
    ] = PredictionType.response,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Predict new rows with a saved model."""
    import polars as pl

    from pensolve.results.predictions import prediction_frames
    from pensolve.results.table_files import write_table

    check_outputs(model, data, table=output)
    frames: Iterable[pl.DataFrame]
    frames = prediction_frames(pensolve.load(model), _data(data, scheduler), None, keep or [], kind.value)
    if as_json:
        frames = list(frames)
    if output or not as_json:
        write_table(frames, output)
    if as_json:
        print_json(pl.concat(frames).to_dict(as_series=False))


@app.command(
    epilog=_examples(
        'explain "loss: poisson; penalty: elastic_net(λ, 0.5)"', "explain spec.pen data.csv --backend osqp"
    )
)
def explain(
    spec: SpecArgument,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help=DATA_HELP)] = None,
    response: Response = None,
    settings: Settings = None,
    backend: Backend = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Show the objective in formulas, and the choice of backend."""
    text = pensolve.explain(_spec(spec), _data(data, scheduler), response, params=_params(settings), backend=backend)
    if as_json:
        print_json({"explanation": text})
    else:
        print(text)


@app.command(
    epilog=_examples(
        "compare spec.pen data.csv --set λ=0.1", 'compare "constraint: nonnegative" data.csv --response price --json'
    )
)
def compare(
    spec: SpecArgument,
    data: DataArgument,
    response: Response = None,
    settings: Settings = None,
    backend: Backend = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Solve on every backend, and tabulate times and objectives."""
    comparison = pensolve.compare(
        _spec(spec), _data(data, scheduler), response, params=_params(settings), backend=backend
    )
    if as_json:
        print_json([asdict(entry) for entry in comparison])
    else:
        print(comparison)


@app.command(epilog=_examples("stability spec.pen data.csv --resamples 50 --plot ranges.png"))
def stability(
    spec: SpecArgument,
    data: DataArgument,
    resamples: Annotated[int, typer.Option(metavar="N", help="How many times to refit.")] = 200,
    noise: Annotated[
        float | None, typer.Option(metavar="S", help="σ for the variance bound; by default the residuals' RMS.")
    ] = None,
    plot: Plot = None,
    response: Response = None,
    settings: Settings = None,
    backend: Backend = None,
    as_json: Json = False,
) -> None:
    """Show coefficients' ranges over resamples, and stack bounds."""
    check_outputs(data, spec=_spec(spec), plot=plot)
    result = pensolve.stability(
        _spec(spec), data, response, params=_params(settings), backend=backend, resamples=resamples, noise=noise
    )
    if plot:
        write_plot(result.plot(), plot)
    if as_json:
        print_json(
            {"coefficients": result.to_frame().fill_nan(None).to_dicts(), "params": result.model.params}
            | {key: getattr(result, key) for key in ("resamples", "scheme", "failures", "bounds_need")}
            | {"bounds": result.bounds and asdict(result.bounds)}
        )
    else:
        print(result.summary())


def _spec(argument: str) -> str | Path:
    """Every statement holds ':' or '=', so an argument with neither names a file, whatever its ending."""
    return argument if ":" in argument or "=" in argument or not argument.strip() else Path(argument)


def _data(argument: str | None, scheduler: str | None) -> Any:
    return pensolve.scan(argument, scheduler) if argument and scheduler else argument


def _params(settings: list[str] | None) -> dict[str, Any]:
    single = all("=" in item and not {";", "\n"}.intersection(item) for item in settings or [])
    spec = pensolve.parse("\n".join(settings or []) + "\n") if single else None
    if spec is None or len(spec.given) != len(settings or []):
        raise SpecError("each --set takes one NAME=VALUE", advice="For example: --set λ=0.1")
    return {name: given.values for name, given in spec.given.items()}
