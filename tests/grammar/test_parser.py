import dataclasses

import pytest

from pensolve_grammar import SyntaxFault, parse, syntax


def show(node):
    """Write a tree in brackets, so that its nesting can be read off."""
    match node:
        case tuple():
            return f"[{' '.join(map(show, node))}]"
        case syntax.Number():
            return f"{node.value:g}"
        case syntax.Name():
            return node.text
        case syntax.String():
            return f"'{node.text}'"
        case syntax.All():
            return "ALL"
        case syntax.Chain():
            rest = (f" {sign} {show(part)}" for sign, part in zip(node.operators, node.operands[1:], strict=True))
            return f"({show(node.operands[0])}{''.join(rest)})"
    parts = (getattr(node, field.name) for field in dataclasses.fields(node) if field.name != "span")
    return f"{type(node).__name__}({' '.join(map(show, parts))})"


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("response: claims", "Setting(response claims)"),
        ("α = [0.5, 1]", "Assignment(α Sequence([0.5 1]))"),
        ("λ = logspace(1e-3, 1, 50)", "Assignment(λ Call(logspace [0.001 1 50]))"),
        ("group blood = s1..s6", "Declaration(group blood Range(s1 s6))"),
        ('levels band = "<25", "25-34"', "Declaration(levels band Items(['<25' '25-34'] []))"),
        ('use "mine.pen"', "Directive(use 'mine.pen')"),
        (
            "define penalty hard(b, λ, δ=1) = λ * sum(abs(b)^2 / (2*δ))",
            "Definition(define penalty Call(hard [b λ Pair(δ 1)]) (λ * Call(sum [((Call(abs [b]) ^ 2) / (2 * δ))])))",
        ),
        (
            "define loss under(y, f, τ) = (1 - τ) * neg(y - f)^2",
            "Definition(define loss Call(under [y f τ]) ((1 - τ) * (Call(neg [(y - f)]) ^ 2)))",
        ),
    ],
)
def test_each_kind_of_statement(text, tree):
    assert show(parse(text)) == f"[{tree}]"


@pytest.mark.parametrize(
    ("value", "tree"),
    [
        ("all except id, year", "Items([ALL] [id year])"),
        ('bmi, "body mass", ends_with("_oof")', "Items([bmi 'body mass' Call(ends_with ['_oof'])] [])"),
        ('"2019".."2021"', "Range('2019' '2021')"),
        ("Sepal.Length..Petal.Width", "Range(Sepal.Length Petal.Width)"),
        ("größe, 体重, only, android, allowed", "Items([größe 体重 only android allowed] [])"),
        ("loss, penalty, group, define", "Items([loss penalty group define] [])"),
        ('"a # b; c"', "'a # b; c'"),
        ("log(exposure)", "Call(log [exposure])"),
        ("logistic(positive=yes)", "Call(logistic [Pair(positive yes)])"),
        ("cox(event=died, ties=efron)", "Call(cox [Pair(event died) Pair(ties efron)])"),
        ("cv(10, rule=1se, by=household)", "Call(cv [10 Pair(rule 1se) Pair(by household)])"),
        ("rolling(5, gap=0, time=month)", "Call(rolling [5 Pair(gap 0) Pair(time month)])"),
        ("sparse_pls(k, η)", "Call(sparse_pls [k η])"),
        ("cvxpy(SCS)", "Call(cvxpy [SCS])"),
        ("lasso(λ) on a, b + ridge(2*λ)", "(On(Call(lasso [λ]) Items([a b] [])) + Call(ridge [(2 * λ)]))"),
        ("lasso(λ) on all except a, b", "On(Call(lasso [λ]) Items([ALL] [a b]))"),
        ('lasso(1, factors={a: 0, "b c": 2})', "Call(lasso [1 Pair(factors Mapping([Pair(a 0) Pair('b c' 2)]))])"),
        ("simplex on a..c and d >= 0", "(On(simplex Range(a c)) and (d >= 0))"),
        ("0 <= s1 + 2*s2 <= 5", "(0 <= (s1 + (2 * s2)) <= 5)"),
        ("sum(s1..s6) == 0", "(Call(sum [Range(s1 s6)]) == 0)"),
        ("sum(all except a) = 1", "(Call(sum [Items([ALL] [a])]) == 1)"),
        ('"region=north" == 0', "('region=north' == 0)"),
        ("-a^2", "Negation((a ^ 2))"),
        ("a^b^-c", "(a ^ (b ^ Negation(c)))"),
        ("a - b - c / d * e", "(a - b - (c / d * e))"),
        ("[.5, 2., 1E3, +4]", "Sequence([0.5 2 1000 4])"),
    ],
)
def test_each_form_of_value(value, tree):
    assert show(parse(f"key: {value}")[0].value) == tree


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("a: 1\n\n;; b: 2;\n", "a: 1; b: 2"),
        ("\ufeffa: 1\r\nb: 2\rc: 3", "a: 1; b: 2; c: 3"),
        ("# one; (two\na: 1  # 'three\nb: 2", "a: 1; b: 2"),
        ("a:\n b,\n c..\n d except\n e", "a: b, c..d except e"),
        ("a =\n 1 +  # more\n\n 2 *\n 3", "a = 1 + 2 * 3"),
        ("a: b on\n c and\n d >=\n 0", "a: b on c and d >= 0"),
        ("a: f(\n1\n, [2\n], g={h\n: 3}\n)", "a: f(1, [2], g={h: 3})"),
        ("a: −1e−3 ≤ b − c ≥ 2", "a: -1e-3 <= b - c >= 2"),
        ("a: “b c”, ‘d’, 'e'", 'a: "b c", "d", "e"'),
        ("a: b ON ALL EXCEPT c AND d", "a: b on all except c and d"),
        ("# nothing", ""),
    ],
)
def test_layout_and_typography_change_nothing(written, plain):
    assert parse(written) == parse(plain)


def test_a_node_knows_its_place():
    span = parse("loss: squared\r\npenalty: lasso(λ) +\n   ridge(2)", "m.pen")[1].value.operands[1].span
    assert (span.source.file, span.line, span.column, span.text) == ("m.pen", 3, 4, "ridge(2)")


@pytest.mark.parametrize(
    ("text", "place", "says"),
    [
        ("penalty: lasso(0.1\nloss: squared", (1, 15), "'(' is never closed"),
        ("a: [1, 2)", (1, 4), "'[' is never closed"),
        ("a: 1\nb: 2)", (2, 5), "closes nothing"),
        ('features: "body mass\nb: 1', (1, 11), "quote is never closed"),
        ("features: cost$", (1, 15), "Quote"),
        ("penalty lasso", (1, 1), "Did you mean 'penalty: …'"),
        ("penalty: lasso(1) +", (1, 19), "unfinished"),
        ("penalty: lasso(1)\n + ridge(1)", (2, 2), "end the one before"),
        ("penalty: lasso(2λ)", (1, 17), "2*λ"),
        ("features: age bmi", (1, 15), "comma missing"),
        ("features: a, on", (1, 14), 'quote it: "on"'),
        ("features: a,\nloss: squared", (2, 5), "goes on into this one"),
        ("features: all except a except b", (1, 24), "unexpected 'except'"),
        ("group serum: s1, s2", (1, 12), "expected '=' after 'group serum'"),
        ('levels "age band": a, b', (1, 18), "expected '=' after"),
        ("define own(b) = sum(b^2)", (1, 11), "define penalty name"),
        ("define penalty own(b): sum(b^2)", (1, 22), "define penalty name"),
        ("penalty lasso(1)", (1, 1), "Did you mean 'penalty: …'"),
        ("features: all except a and b", (1, 24), "with commas"),
        ("constraint: a => 0", (1, 16), "Write >="),
        ("constraint: a != 0", (1, 15), "The relations are"),
        ("constraint: a >= 0 or b >= 0", (1, 20), "only by 'and'"),
        ("constraint: a >= –1", (1, 18), "For a minus"),
        ("y ~ a + b", (1, 3), "response: y"),
        ("loss: squared\u200b", (1, 14), "invisible"),
    ],
)
def test_a_fault_says_where_and_what(text, place, says):
    with pytest.raises(SyntaxFault) as caught:
        parse(text)
    fault = caught.value
    assert (fault.span.line, fault.span.column) == place
    assert says in f"{fault.message} {fault.advice}"


@pytest.mark.parametrize("value", ["f(" * 3000 + ")" * 3000, "-" * 3000 + "1", "[" * 3000 + "]" * 3000], ids=range(3))
def test_deep_nesting_is_a_fault_and_not_a_recursion_error(value):
    with pytest.raises(SyntaxFault, match="nested"):
        parse(f"a: {value}")


def test_a_long_sum_is_not_deep():
    assert len(parse("a: " + " + ".join(["b"] * 3000))[0].value.operands) == 3000


def test_a_text_of_over_a_million_characters_is_refused():
    assert parse("#" * 1_000_000) == ()
    with pytest.raises(SyntaxFault, match="at most 1,000,000"):
        parse("#" * 1_000_001)
