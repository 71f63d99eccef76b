import io
import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from builders import STACK, close, regression, sd, stack
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

import pensolve
from pensolve.resampling.refits import Resampler

LASSO = "penalty: lasso(λ)"
X, Y = regression()


def lines_by_name(panel):
    names = {text.get_color(): text.get_text() for text in panel.texts}
    return {names[line.get_color()]: line for line in panel.lines if line.get_color() in names}


def row_names(panel):
    return [label.get_text() for label in panel.get_yticklabels()]


@pytest.mark.parametrize("given", [{}, {"λ": 0.3}, {"λ": 1e9}, {"λ": 0}])
def test_a_stack_shows_weights_spread_and_scores_around_its_value(given):
    result = pensolve.stability(STACK, *stack(), resamples=8, **given)
    model, (weights, widths, scores) = result.model, result.plot().axes
    chosen, named = model.params["lambda"], lines_by_name(weights)

    def at_chosen(line):
        return line.get_ydata()[line.get_xdata() == chosen].item()

    close([at_chosen(named[name]) for name in model.feature_names], model.coef, 1e-7)
    spread = {line.get_color(): line for line in widths.lines}
    drawn = [at_chosen(spread[named[name].get_color()]) for name in model.feature_names]
    close(drawn, result.upper - result.lower, 1e-5)
    curve, equal, best, choice = scores.lines
    levels = [at_chosen(curve), equal.get_ydata()[0], best.get_ydata()[0]]
    close(levels, [model.stack.stack, model.stack.equal_weights, model.stack.best_score], 1e-7)
    assert choice.get_xdata()[0] == chosen
    assert weights.get_xlim() == widths.get_xlim() == scores.get_xlim()


def test_a_stack_is_resampled_along_its_path_only_when_first_drawn(spy):
    calls = spy(Resampler, "refit")
    result = pensolve.stability(STACK, *stack(), resamples=3, λ=1)
    assert len(calls) == 1
    result.plot(), result.plot()
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("spec", "data", "scale"), [("penalty: lasso(0.2)", (X, Y), sd(X)), ("constraint: simplex", stack(), np.ones(5))]
)
def test_other_models_show_ranges_and_rates(spec, data, scale):
    result = pensolve.stability(spec, *data, resamples=10)
    ranges, rates = result.plot().axes
    order = [result.model.feature_names.index(name) for name in row_names(ranges)]
    close(np.array(ranges.collections[0].get_segments())[..., 0].T, ([result.lower, result.upper] * scale)[:, order])
    close([bar.get_width() for bar in rates.patches], np.sort(result.selection_rate)[::-1][: len(order)])


def test_a_tuned_model_shows_its_path_and_a_loaded_one_its_coefficients(tmp_path):
    model = pensolve.fit(LASSO, X, Y)
    paths, tuning = model.plot().axes
    close(lines_by_name(paths)["x1"].get_ydata(), model.path.coef_std[:, 1])
    model.save(tmp_path / "model.json")
    bars, loaded_tuning = pensolve.load(tmp_path / "model.json").plot().axes
    shown = dict(zip(row_names(bars), (bar.get_width() for bar in bars.patches), strict=True))
    assert shown == {name: value for name, value in zip(model.feature_names, model.coef_std, strict=True) if value}
    for panel in tuning, loaded_tuning:
        close(panel.lines[0].get_ydata(), model.cv.mean)


def test_a_crowded_path_names_the_largest_without_overlap():
    path = pensolve.path("penalty: ridge(λ)", *regression(p=40))
    figure = path.plot()
    figure.draw_without_rendering()
    (panel,) = figure.axes
    assert set(lines_by_name(panel)) == {f"x{at}" for at in np.argsort(np.abs(path.coef_std).max(axis=0))[-10:]}
    assert len(panel.collections[0].get_segments()) == 30
    heights = sorted(panel.transAxes.transform(text.get_position())[1] for text in panel.texts)
    assert min(b - a for a, b in itertools.pairwise(heights)) >= panel.texts[0].get_fontsize() * figure.dpi / 72


@pytest.mark.filterwarnings("error::UserWarning", "ignore::DeprecationWarning")  # pyparsing issues some that are both
@pytest.mark.parametrize(
    ("spec", "y", "panels"),
    [
        ("penalty: lasso(1000)", Y, 1),
        ("penalty: lasso(λ); λ = [100, 1000]", Y, 2),
        ("penalty: lasso(λ); tune: bic", Y, 2),
        ("method: pls(k)", Y, 2),
        ("loss: multinomial; penalty: ridge(1)", np.arange(60) % 3, 1),
        ("loss: multinomial; penalty: ridge(λ); λ = [0.1, 1]", np.arange(60) % 3, 2),
    ],
)
def test_every_kind_of_model_is_drawn_without_a_warning(spec, y, panels):
    result = pensolve.stability(spec, X, y, resamples=2)
    for figure, count in (result.model.plot(), panels), (result.plot(), 2):
        figure.draw_without_rendering()
        assert len(figure.axes) == count


def test_names_stay_text():
    import matplotlib

    A, y = stack(m=3)
    table = pd.DataFrame(A, columns=[r"$\oops$", "_$x$", "a\nb"]).assign(**{r"$\y$": y})
    tuned = pensolve.stability(STACK, table, r"$\y$", resamples=2)
    plain = pensolve.stability("penalty: ridge(1)", table, r"$\y$", resamples=2)
    for result in tuned, plain, plain.model:
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            result.plot().savefig(picture := io.StringIO(), format="svg")
        assert all(name in picture.getvalue() for name in (r">$\oops$<", ">_$x$<", r">a\nb<", r"Model of $\y$"))


def test_drawing_a_loaded_model_needs_neither_pyplot_nor_a_solver(tmp_path):
    pensolve.fit(LASSO, X, Y).save(file := tmp_path / "model.json")
    script = f"import sys, pensolve; print(pensolve.load({str(file)!r}).plot()._repr_png_()[1:4], *sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert printed[0] == "b'PNG'"
    assert not {"matplotlib.pyplot", "numba", "cvxpy", "osqp"}.intersection(printed)


@pytest.mark.parametrize(("tune", "marks"), [("cv(rule=1se)", 2), ("bic", 1)])
def test_the_tuning_curve_marks_each_rule_s_value_and_the_one_chosen(tune, marks):
    model = pensolve.fit(f"{LASSO}; tune: {tune}", X, Y)
    cv, (panel,) = model.cv, model.plot("tuning").axes
    points = [drawn.get_offsets()[0] for drawn in panel.collections if isinstance(drawn, PathCollection)]
    close(points, [(value, cv.mean[cv.position(value)]) for value in (cv.lambda_min, cv.lambda_1se)][:marks])
    assert (panel.lines[-1].get_xdata()[0], panel.get_xscale()) == (model.params["lambda"], "log")


def test_panels_go_into_the_user_s_figure_with_a_feature_s_colour_the_same_in_each():
    model, figure = pensolve.fit(LASSO, X, Y), Figure()
    lasso, ridge, bars = figure.subfigures(1, 2)[0].subplots(3)
    ridge_path = pensolve.path("penalty: ridge(λ)", X, Y)
    assert model.plot(ax=lasso) is ridge_path.plot(ax=ridge) is model.plot("coefficients", ax=bars) is figure
    close(lines_by_name(ridge)["x1"].get_ydata(), ridge_path.coef_std[:, 1])
    assert all(
        line.get_color() == lines_by_name(ridge)[name].get_color() for name, line in lines_by_name(lasso).items()
    )
    assert row_names(bars)[0] == f"x{np.abs(model.coef_std).argmax()}"


@pytest.mark.parametrize(("kind", "says"), [("tuning", "nothing was tuned"), ("paths", "Did you mean 'path'")])
def test_a_panel_that_cannot_be_drawn_says_why(kind, says):
    with pytest.raises(pensolve.PensolveError, match=says):
        pensolve.fit("penalty: lasso(1)", X, Y).plot(kind)
