"""Seeded generators of programs that are hard to print: as TorchScript source, and as raw SSA."""

import operator
import random
from contextlib import contextmanager
from itertools import count

from jupyter_tensorview.graphs import model
from jupyter_tensorview.graphs.model import (
    BOOL,
    INT,
    Apply,
    Block,
    Carry,
    Constant,
    Global,
    Op,
    Operator,
    Origin,
    Stack,
    Value,
)

TENSORS, NUMBERS, FLAGS, LISTS = ("x", "y", "z"), ("i", "j", "k"), ("p", "q"), ("items", "more")
SIGNATURE = "x, y, z, i: int, j: int, k: int, p: bool, q: bool, items: List[int], more: List[int]"


class ScriptWriter:
    """Nested loops and branches over swaps, aliases, in-place writes and early exits."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.counters = count()

    def source(self):
        body = [*self.block(3, in_loop=False, size=5), self.finish()]
        return f"def program({SIGNATURE}):\n" + "".join(f"    {line}\n" for line in body)

    def finish(self):
        return f"return {self.tensor()}, y, z, {self.number()}, j, k, p, items"

    def number(self, depth=2):
        if not depth or self.random.random() < 0.4:
            return self.pick([*NUMBERS, *NUMBERS, "1", "-2", f"len({self.pick(LISTS)})"])
        a, b = self.number(depth - 1), self.number(depth - 1)
        return self.pick(
            [f"({a} + {b}) % 7", f"({a} - {b}) // 2", f"({a} * {b} % 5)", f"({a} if p else {b})"]
        )

    def tensor(self, depth=2):
        if not depth or self.random.random() < 0.4:
            return self.pick(TENSORS)
        a, b = self.tensor(depth - 1), self.tensor(depth - 1)
        return self.pick(
            [f"({a} + {b})", f"({a} - {b} * 0.5)", f"{a}.add_({self.number(1)})", f"{a}[:]"]
        )

    def flag(self, depth=2):
        if not depth or self.random.random() < 0.6:
            order = self.pick(["<", ">=", "==", "!="])
            compared = f"{self.number(1)} {order} {self.number(1)}"
            return self.pick([*FLAGS, compared, compared, f"bool({self.tensor(1)}.sum() > 2)"])
        a, b = self.flag(depth - 1), self.flag(depth - 1)
        return self.pick([f"({a} and {b})", f"({a} or {b})", f"(not {a})"])

    def simple(self):
        group = self.pick([TENSORS, NUMBERS, NUMBERS, FLAGS, LISTS])
        shuffled = self.random.sample(group, len(group))
        return self.pick(
            [
                f"{', '.join(group)} = {', '.join(shuffled)}",
                f"{shuffled[0]} = {shuffled[1]}",
                f"{self.pick(TENSORS)} = {self.tensor()}",
                f"{self.pick(NUMBERS)} = {self.number()}",
                f"i, j = j, {self.number()}",
                f"{self.pick(FLAGS)} = {self.flag()}",
                f"{self.pick(TENSORS)}.mul_(-0.5)",
                f"{self.pick(TENSORS)}[0] = {self.number(1)}",
                f"{self.pick(LISTS)}.append({self.number(1)})",
            ]
        )

    def block(self, depth, in_loop, size=3):
        lines = []
        for _ in range(self.random.randint(1, size)):
            if not depth or self.random.random() < 0.5:
                lines.append(self.simple())
            else:
                lines += self.pick([self.branch, self.branch, self.loop])(depth - 1, in_loop)
        return lines

    def arm(self, depth, in_loop):
        exits = [self.finish(), 'raise ValueError("stop")', *["break", "continue"] * 2 * in_loop]
        ending = [self.pick(exits)] if self.random.random() < 0.4 else []
        lines = self.block(depth, in_loop) if not ending or self.random.random() < 0.5 else []
        return [f"    {line}" for line in lines + ending]

    def branch(self, depth, in_loop):
        lines = [f"if {self.flag()}:", *self.arm(depth, in_loop)]
        if self.random.random() < 0.3:
            lines += [f"elif {self.flag()}:", *self.arm(depth, in_loop)]
        if self.random.random() < 0.5:
            lines += ["else:", *(f"    {line}" for line in self.block(depth, in_loop))]
        return lines

    def loop(self, depth, in_loop):
        n = f"n{next(self.counters)}"
        heading = self.pick(
            [
                [f"for {n} in range({self.number(1)} % 4):"],
                [f"for {n} in range(3, {self.number(0)} % 3, -1):", f"    k = k + {n}"],
                [f"for {n} in {self.pick(LISTS)}[:3]:", f"    j = (j + {n}) % 9"],
                [f"{n} = 0", f"while {n} < 3 and {self.flag(1)}:", f"    {n} += 1"],
                [f"{n} = {self.number(0)} % 4", f"while {n} > 0:", f"    {n} -= 1"],
            ]
        )
        return heading + [f"    {line}" for line in self.block(depth, in_loop=True)]


class SsaWriter:
    """Graphs that no compiler would emit: colliding hints, shared results and outer values."""

    HINTS = ("", "", "", "a", "a", "b", "a_1", "range", "lambda", "0", "self", "_")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.log = []
        self.record, self.scope = Constant(lambda: self.note), Constant(lambda: self.noted)

    def note(self, number):
        """An effect, whose result depends on all the effects before it."""
        self.log.append(number)
        return len(self.log) % 5

    @contextmanager
    def noted(self):
        yield self.note("enter")
        self.note("exit")

    def value(self, type=INT):
        hint = self.pick(self.HINTS)
        return Value(hint, type, named=bool(hint) and self.random.random() < 0.4)

    def graph(self):
        inputs = [Value(hint, INT) for hint in ("a", "b", "range")] + [Value("p", BOOL)]
        known = list(inputs)
        body = self.nodes(known, 3, size=7)
        result = self.operand(known) if self.pick([0, 1]) else self.operands(known, [INT] * 3)
        entry = model.Function("f", tuple(map(model.Parameter, inputs)), body, result)
        return model.Graph(entry, "random")

    def operand(self, known, type=INT):
        if self.random.random() < (0.4 if type is BOOL else 0.1):
            return self.pick([True, False] if type is BOOL else [0, 1, -3])
        return self.pick([value for value in known if value.type is type][-self.pick([1, 3, 99]) :])

    def operands(self, known, types):
        return tuple(self.operand(known, type) for type in types)

    def nodes(self, known, depth, size=3):
        nodes = []
        for _ in range(self.random.randint(0, size)):
            nested = [self.branch, self.branch, self.loop, self.within] if depth else []
            nodes += self.pick([self.op] * 5 + nested)(known, depth - 1)
        return tuple(nodes)

    def op(self, known, depth):
        a, b = self.operands(known, [INT, INT])
        expr, type, effect = self.pick(
            [
                (Operator("%", (Operator(self.pick("+-*"), (a, b)), 11)), INT, False),
                (Operator(self.pick("+-"), (a, b)), INT, False),
                (Operator(self.pick(["<", "==", ">="]), (a, b)), BOOL, False),
                (Operator("not", (self.operand(known, BOOL),)), BOOL, False),
                (Apply(Global("len"), (Constant(lambda: self.log),)), INT, False),
                (Apply(self.record, (a,)), INT, True),
                (a, INT, False),
            ]
        )
        known.append(self.value(type))
        return [Op((known[-1],), expr, Origin("op"), effect)]

    def branch(self, known, depth):
        types = self.random.choices([INT, INT, BOOL], k=self.random.randint(0, 3))
        conditions = self.operands(known, [BOOL] * self.pick([1, 1, 1, 2]))
        blocks = []
        for _ in range(len(conditions) + 1):
            inside = list(known)
            nodes = self.nodes(inside, depth)
            if self.random.random() < 0.05:
                nodes += (model.Raise(Apply(Global("ValueError"), (self.operand(inside),))),)
            blocks.append(Block(nodes, self.operands(inside, types)))
        outputs = tuple(map(self.value, types))
        known += outputs
        return [model.If(outputs, conditions, tuple(blocks))]

    def loop(self, known, depth):
        types = self.random.choices([INT, INT, BOOL], k=self.random.randint(0, 4))
        initials, inners = self.operands(known, types), [*map(self.value, types)]
        over = Apply(Global("range"), (Operator("%", (self.operand(known), 4)),))
        inside, test = known + inners, None
        if self.pick([0, 1]):
            testing = list(inside)
            nodes = tuple(op for _ in range(self.pick([0, 0, 2])) for op in self.op(testing, 0))
            pure = not any(op.effect for op in nodes)
            test = Block(nodes, (self.operand(testing, BOOL),)) if pure else None
        inside.append(target := self.value())
        body = self.nodes(inside, depth)
        outputs = [*map(self.value, types)]
        carries = tuple(map(Carry, initials, inners, self.operands(inside, types), outputs))
        stack, total = Stack(self.operand(inside), Value()), self.value()
        stacks = (stack,) * self.pick([0, 1])
        known += outputs + [total] * len(stacks)
        loop = model.Loop(body, carries, over, (target,), test, stacks)
        return [loop, *(Op((total,), Apply(Global("sum"), (stack.output,))) for _ in stacks)]

    def within(self, known, depth):
        known.append(target := self.value())
        return [model.With(Apply(self.scope), self.nodes(known, depth), target)]


NAMES = {"+": "add", "-": "sub", "*": "mul", "%": "mod", "<": "lt", "==": "eq", ">=": "ge"}
OPERATORS = {symbol: getattr(operator, name) for symbol, name in (NAMES | {"not": "not_"}).items()}
BUILTINS = {"len": len, "range": range, "sum": sum, "ValueError": ValueError}


def interpret(graph, arguments):
    """What the model's documentation says that a graph means."""
    values = {p.value: a for p, a in zip(graph.entry.parameters, arguments, strict=True)}

    def evaluate(expr):
        match expr:
            case Value():
                return values[expr]
            case Constant():
                return expr.read()
            case Global():
                return BUILTINS[expr.name]
            case Operator():
                return OPERATORS[expr.symbol](*evaluate(expr.operands))
            case Apply():
                return evaluate(expr.function)(*evaluate(expr.args))
        return tuple(map(evaluate, expr)) if isinstance(expr, tuple) else expr

    def assign(targets, exprs):
        values.update(zip(targets, evaluate(tuple(exprs)), strict=True))

    def block(nodes, results=()):
        for node in nodes:
            match node:
                case Op():
                    assign(node.outputs, [node.expr])
                case model.If():
                    taken = node.blocks[[*evaluate(node.conditions), True].index(True)]
                    values.update(zip(node.outputs, block(taken.nodes, taken.results), strict=True))
                case model.Loop():
                    loop(node)
                case model.With():
                    with evaluate(node.context) as values[node.target]:
                        block(node.body)
                case model.Raise():
                    raise evaluate(node.exception)
        return evaluate(results)

    def loop(node):
        inners = [carry.inner for carry in node.carries]
        assign(inners, [carry.initial for carry in node.carries])
        values.update({stack.output: [] for stack in node.stacks})
        for item in evaluate(node.over):
            assign(node.targets, [item])
            if node.test and not block(node.test.nodes, node.test.results)[0]:
                break
            block(node.body)
            for stack in node.stacks:
                values[stack.output].append(evaluate(stack.item))
            assign(inners, [carry.next for carry in node.carries])
        assign([carry.output for carry in node.carries], inners)

    return block(graph.entry.body, graph.entry.result)
