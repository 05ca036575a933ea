"""Random models of nested branches, loops and scans agree with onnxruntime."""

import itertools
import random

import numpy as np
import pytest

from .onnx_checks import printed

VECTOR = "int64[3]"


class Writer:
    """Writes a model in ONNX's text form. Every value in a `pool` is a vector of three integers."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.counter = itertools.count()

    def names(self, count):
        return [f"v{next(self.counter)}" for _ in range(count)]

    def emit(self, nodes, call, count=1):
        names = self.names(count)
        nodes.append(f"{', '.join(names)} = {call}")
        return names if count > 1 else names[0]

    def pick(self, pool, count):
        return ", ".join(self.rng.choices(pool, range(1, len(pool) + 1), k=count))

    def scalar(self, nodes, pool, modulus):
        total = self.emit(nodes, f"ReduceSum<keepdims = 0>({self.pick(pool, 1)})")
        divisor = self.emit(nodes, f"Constant<value_int = {modulus}>()")
        return self.emit(nodes, f"Mod({total}, {divisor})")

    def condition(self, nodes, pool):
        return self.emit(
            nodes, f"LessOrEqual({self.scalar(nodes, pool, 3)}, {self.scalar(nodes, pool, 5)})"
        )

    def graph(self, inputs, pool, depth, count, going=None):
        """`going` is the name of a loop's condition, which the body then also yields."""
        nodes, pool = [], list(pool)
        for _ in range(self.rng.randint(0, 3)):
            pool += self.statement(nodes, pool, depth)
        outputs = [
            f"{VECTOR} {self.emit(nodes, f'Identity({self.pick(pool, 1)})')}" for _ in range(count)
        ]
        if going:
            again = self.condition(nodes, pool) if self.rng.random() < 0.6 else going
            outputs.insert(0, f"bool {self.emit(nodes, f'Identity({again})')}")
        return f"g ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {' '.join(nodes)} }}"

    def statement(self, nodes, pool, depth):
        kind = self.rng.choice(["op", "op", *["If", "Loop", "Scan"] * (depth > 0)])
        if kind == "op":
            op = self.rng.choice(["Add", "Sub", "Mul", "Max", "BitwiseXor"])
            value = self.emit(nodes, f"{op}({self.pick(pool, 2)})")
            bound = self.emit(nodes, "Constant<value_int = 1009>()")
            return [self.emit(nodes, f"Mod({value}, {bound})")]
        if kind == "If":
            then, other = (self.graph([], pool, depth - 1, 2) for _ in range(2))
            branches = f"<then_branch = {then}, else_branch = {other}>"
            return self.emit(nodes, f"If({self.condition(nodes, pool)}) {branches}", 2)
        carried = self.names(3)
        typed = [f"{VECTOR} {name}" for name in carried]
        if kind == "Loop":
            counter, going = self.names(2)
            body = self.graph(
                [f"int64 {counter}", f"bool {going}", *typed], pool + carried, depth - 1, 4, going
            )
            start = self.rng.choice([self.condition(nodes, pool), ""])
            trips = self.scalar(nodes, pool, 4)
            call = f"Loop({trips}, {start}, {self.pick(pool, 3)}) <body = {body}>"
            *results, history = self.emit(nodes, call, 4)
        else:
            body = self.graph(typed, pool + carried, depth - 1, 3)
            first = self.emit(nodes, "Constant<value_ints = [0]>()")
            rows = [self.emit(nodes, f"Unsqueeze({self.pick(pool, 1)}, {first})") for _ in range(2)]
            matrix = self.emit(nodes, f"Concat<axis = 0>({', '.join(rows)})")
            options = f"num_scan_inputs = 1, scan_input_directions = [{self.rng.randrange(2)}]"
            call = f"Scan({self.pick(pool, 2)}, {matrix}) <{options}, body = {body}>"
            *results, history = self.emit(nodes, call, 3)
        axis = self.emit(nodes, "Constant<value_ints = [0]>()")
        running = self.emit(
            nodes, f"CumSum({history}, {self.emit(nodes, 'Constant<value_int = 0>()')})"
        )
        return [self.emit(nodes, f"ReduceSum<keepdims = 0>({running}, {axis})"), *results]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_model_agrees_with_onnxruntime(seed):
    text = Writer(seed).graph([f"{VECTOR} {name}" for name in "abc"], "abc", depth=3, count=4)
    printed(text, *map(tuple, np.random.default_rng(seed).integers(-9, 9, (4, 3, 3))))
