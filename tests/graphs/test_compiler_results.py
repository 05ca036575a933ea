"""What dynamo and jax report about a compilation."""

import jax
import jax.export
import jax.numpy as jnp
import pytest
import torch

import jupyter_tensorview as tv
from tests.extension.payloads import content_of


def test_the_breaks_come_first_above_folded_graphs():
    def broken(x):
        y = x.sin()
        print(end="")
        if y.sum() > 0:
            y = y * 2
        return y.cos()

    view = tv.view(torch._dynamo.explain(broken)(torch.ones(3)))
    text = repr(view)
    assert text.startswith("torch.compile 3 graphs · 2 graph breaks")
    parts = ["graph break: ", '> print(end="")', "> if y.sum() > 0:", "▸ graph 1", "▸ graph 3"]
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)
    assert content_of(view)["blocks"][-1]["blocks"][0]["payload"]["kind"] == "graph"


def test_no_graphs_says_that_nothing_was_compiled():
    text = repr(tv.view(torch._dynamo.explain(lambda x: x)(torch.ones(3))))
    assert text.startswith("torch.compile 0 graphs · 0 graph breaks\nNothing was compiled")


def scanned(x):
    return jax.lax.scan(lambda total, each: (total + jnp.sin(each), total), 0.0, x)


@pytest.mark.jax_graphs
def test_a_traced_function_is_its_jaxpr():
    assert "jnp.sin(" in repr(tv.view(jax.jit(scanned).trace(jnp.ones(3))))


def test_lowered_text_is_whole_highlighted_and_folded_by_function():
    lowered = jax.jit(scanned).lower(jnp.ones(3))
    view = tv.view(lowered)
    sections = content_of(view)["blocks"][1:]
    tokens = [line for each in sections for line in each["blocks"][0]["lines"]]
    lines = ["".join(t if isinstance(t, str) else t[0] for t in line).strip() for line in tokens]
    assert lines == [line.strip() for line in lowered.as_text().strip().split("\n")[1:-1]]
    assert [each["open"] for each in sections] == [True] + [False] * (len(sections) - 1)
    assert ">stablehlo.sine</span>" in view._repr_html_()


def test_an_exported_function_has_no_debug_locations():
    text = repr(tv.view(jax.export.export(jax.jit(jnp.sin))(jnp.ones(3))))
    assert "%0 = stablehlo.sine %arg0 : tensor<3xf32>\n" in text and "loc(" not in text


def test_long_text_is_cut_and_says_so():
    def long(x):
        for _ in range(1000):
            x = jax.lax.sin(x)
        return x

    assert "203 more lines: .as_text() gives all" in repr(tv.view(jax.jit(long).lower(1.0)))


def test_lowered_functions_are_not_compared_by_their_private_attributes():
    twice, thrice = (jax.jit(lambda x, n=n: x * n).lower(1.0) for n in (2, 3))
    with pytest.raises(TypeError, match="compare the jaxprs"):
        tv.compare(twice, thrice)
