"""Expressions keep their meaning, and their constants their bits, at every line width."""

import ast
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_tensorview.graphs.expressions import Speller
from jupyter_tensorview.graphs.model import Apply, Attribute, Global, Operator, Store, Subscript
from jupyter_tensorview.graphs.names import identifier, is_name
from jupyter_tensorview.graphs.wrap import wrap

spell = Speller(str).spell
a, b, c = map(Global, "abc")
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def op(symbol, *operands):
    return Operator(symbol, operands)


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (op("**", -2, a), "(-2) ** a"),
        (op("**", op("**", a, b), c), "(a ** b) ** c"),
        (op("**", a, op("-", b)), "a ** -b"),
        (op("-", op("-", a, b), c), "a - b - c"),
        (op("+", a, op("+", b, c)), "a + (b + c)"),
        (op("==", op("<", a, b), c), "(a < b) == c"),
        (op("&", op("<", a, b), c), "(a < b) & c"),
        (op("-", -0.0), "-(-0.0)"),
        (op("and", op("or", a, b), op("not", c)), "(a or b) and not c"),
        (op("+", op("if", c, a, b), 1), "(a if c else b) + 1"),
        (Attribute(1, "real"), "(1).real"),
        (Attribute(a, "in"), 'getattr(a, "in")'),
        (Attribute(a, "__private"), 'getattr(a, "__private")'),
        (Store(Attribute(a, "b-c"), 1), 'setattr(a, "b-c", 1)'),
        (Subscript(a, (slice(1, None),)), "a[1:,]"),
        (Subscript(a, ()), "a[()]"),
        (Apply(a, (slice(None, 2),), {"from": (1,)}), 'a(slice(None, 2, None), **{"from": (1,)})'),
        (complex(-0.0, 2), "complex(-0.0, 2.0)"),
    ],
)
def test_spelling(expr, text):
    assert spell(expr) == text


@seeded
@given(st.floats(allow_nan=False) | st.sampled_from([float("nan"), -float("nan")]))
def test_floats_keep_their_bits(number):
    assert struct.pack("d", eval(spell(number))) == struct.pack("d", number)


@seeded
@given(st.text() | st.binary() | st.integers() | st.complex_numbers(allow_nan=False))
def test_literals_come_back(literal):
    text = spell(literal)
    assert text.isprintable()
    assert repr(eval(text)) == repr(literal)


@seeded
@given(st.text())
def test_any_text_gives_a_name(hint):
    assert is_name(identifier(hint))


LEAVES = st.sampled_from([a, Global("self.layer.weight"), -1.5, "a, (b] and 'c' \\", [0], b"x, y"])
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds(op, st.sampled_from(["+", "**", "not in", "is not", "or", "<<"]), inner, inner),
        st.builds(op, st.just("if"), inner, inner, inner),
        st.builds(Apply, inner, st.tuples(inner, inner), st.fixed_dictionaries({"key": inner})),
        st.builds(Attribute, inner, st.just("name")),
        st.builds(Subscript, inner, inner),
        st.tuples(inner),
    ),
    max_leaves=20,
)


@seeded
@given(EXPRESSIONS, st.integers(1, 60))
def test_wrapping_changes_no_meaning(expr, width):
    flat = spell(expr)
    wrapped = "\n".join(wrap("y = ", flat, "", "", width))
    assert ast.dump(ast.parse(wrapped)) == ast.dump(ast.parse(f"y = {flat}"))


def test_a_long_path_breaks_at_its_dots():
    assert wrap("y = ", "f(x, self.encoder.layers[0].attention.weight)", "", "", 28) == [
        "y = f(",
        "    x,",
        "    self.encoder.layers[0]",
        "    .attention.weight",
        ")",
    ]
