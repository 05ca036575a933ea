"""Random programs of nested branches, loops, scans and calls agree with their jaxprs."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from .jaxpr_checks import i32, printed

pytestmark = pytest.mark.jax_graphs

# Integers, so that no fusion by XLA can change a result.
STEPS = (
    lambda a, b: a + b,
    lambda a, b: a - (b - 3),
    lambda a, b: a * b[::-1],
    lambda a, b: jnp.where(a > b, a, -b),
    lambda a, b: a.at[b[0] % 5 - 2].add(b[1]),
    lambda a, b: a // (b % 3 + 1),
    lambda a, b: i32(7, -7, 1),
)


def block(rng, depth):
    """A function from three vectors, and those of the blocks around it, to three vectors."""
    statements = [statement(rng, depth) for _ in range(rng.randint(1, 2))]
    picks = [rng.randrange(100) for _ in range(3)]

    def run(state, outer):
        for step in statements:
            state = step(list(state), outer)
        # Permuted, repeated or captured results are the hard part of leaving SSA.
        pool = [*state, *state, *state, *outer[-2:]]
        return tuple(pool[pick % len(pool)] for pick in picks) if picks[0] % 2 else tuple(state)

    return run


def statement(rng, depth):
    kind = rng.choice(["step", "swap", *["cond", "switch", "while", "scan", "jit"] * (depth > 0)])
    i, j, k = rng.sample(range(3), 3)
    step, reverse = rng.choice(STEPS), rng.random() < 0.5
    count = {"step": 0, "swap": 0, "cond": 2, "switch": 3}.get(kind, 1)
    blocks = [block(rng, depth - 1) for _ in range(count)]

    def run(state, outer):
        bodies = [lambda s, body=body: body(s, [*outer, *state]) for body in blocks]
        if kind == "cond":
            return lax.cond(state[i][0] > state[j][1], *bodies, tuple(state))
        if kind == "switch":
            return lax.switch(state[i][k] % 4, bodies, tuple(state))
        if kind == "while":
            return lax.fori_loop(
                0, jnp.asarray(state[i])[0] % 4, lambda _, s: bodies[0](s), tuple(state)
            )
        if kind == "jit":
            return jax.jit(bodies[0])(tuple(state))
        if kind == "scan":
            last, history = lax.scan(
                lambda s, x: (bodies[0]((s[0] + x, s[1], s[2])), s[j]),
                tuple(state),
                jnp.stack([state[i], state[k]]),
                reverse=reverse,
            )
            return last[0], last[1] + history[0], last[2]
        new = list(state)
        new[k], new[i] = (
            step(jnp.asarray(state[i]), jnp.asarray(state[j])),
            state[k if kind == "swap" else i],
        )
        return new

    return run


@pytest.mark.parametrize("seed", range(16))
def test_a_random_program_agrees_with_its_jaxpr(seed):
    program = block(random.Random(seed), depth=2)
    calls = np.random.default_rng(seed).integers(-9, 9, (4, 3, 3), np.int32)
    printed(lambda a, b, c: program((a, b, c), []), *map(tuple, calls))
