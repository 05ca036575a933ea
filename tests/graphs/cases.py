"""Small programs that are hard to print as Python from SSA form.

CASES maps a name to a function returning (graph, reference, argument tuples).
reference(*args) runs the graph with its own framework. Some programs mutate
their arguments or their own state, so build a case afresh for each side of a
comparison and deep-copy each argument tuple as a whole (this keeps aliasing).

TorchScript copies list arguments, so writes to them are not seen by the caller.
"""

# The programs are compiled as they stand, so their form matters.
# ruff: noqa: RET506, UP032
import torch

CASES = {}


def case(build):
    CASES[build.__name__] = build
    return build


def vec(*values):
    return torch.tensor(values, dtype=torch.float32)


def scripted(program, arguments):
    compiled = torch.jit.script(program)
    return compiled, compiled, arguments


# TorchScript


@case
def ts_rotate():
    # The loop body is empty in SSA form: it only permutes the carried values.
    def rotate(a, b, c, n: int):
        for _ in range(n):
            a, b, c = b, c, a
        return a, b, c

    return scripted(rotate, [(vec(1), vec(2), vec(3), n) for n in (0, 1, 2, 4)])


@case
def ts_condition_read_later():
    # The condition is also a carried value, read in the body and after the loop.
    def climb(n: int, limit: int):
        going = n < limit
        first = going
        seen = False
        while going:
            seen = going
            n += 3
            going = n < limit
        return n, going, first, seen

    return scripted(climb, [(0, 7), (9, 7), (6, 7)])


@case
def ts_mutation_between():
    # Each single-use value is computed before a write that would change it.
    def spoil(x, items: list[int]):
        doubled = x * 2
        size = len(items)
        x.add_(10)
        items.append(size)
        total = x.sum()
        return x.mul_(3) + total, doubled - x, len(items) - size

    return scripted(spoil, [(vec(1, 2), [5]), (vec(-3), [])])


@case
def ts_shadowed_names():
    # Variables take names that printed code is likely to need for itself.
    def shadow(ops, aten, math: int, inf: float, _0: int):
        range_ = ops + aten
        torch = range_ * math
        getattr = inf > 0.0
        for len in range(_0):
            torch = torch + len
        if getattr:
            torch = torch.clamp(max=1e999)
        return torch, inf

    return scripted(shadow, [(vec(1), vec(2), 3, 0.5, 3), (vec(1), vec(2), 1, -1.0, 0)])


@case
def ts_constants():
    # Non-finite floats, signed zero, extreme integers and awkward strings.
    def constants(x):
        low = x.masked_fill(x < 0, float("-inf"))
        hole = torch.where(x > 1, torch.full_like(x, float("nan")), x)
        sign = torch.copysign(x, -0.0)
        text = "tab\t 'one' \"two\" \\ {} <b>\n"
        wide = x.to(torch.float64) + 0.1
        return low, hole, sign, text, wide, 9223372036854775807, 1e-300, x * 2j

    return scripted(constants, [(vec(-1, 0.5, 2),)])


@case
def ts_early_exits():
    # return, break and continue become flags and uninitialized values.
    def search(rows: list[list[int]], wanted: int) -> tuple[int, int]:
        skipped = 0
        for row in rows:
            for item in row:
                if item < 0:
                    skipped += 1
                    continue
                if item == 0:
                    break
                if item == wanted:
                    return item, skipped
        return -1, skipped

    rows = [[-1, 4, 0, 7], [-2, 7, 9]]
    return scripted(search, [(rows, 7), (rows, 4), (rows, 5), ([], 1)])


@case
def ts_scalar_arithmetic():
    # Precedence, associativity and operators whose scalar meaning is not Python's.
    def arithmetic(a: int, b: int, f: float):
        return a - (b - a), a // b, a % b, (-2) ** b, a / b, -(f**2), round(f), (a < b) == (b < 0)

    return scripted(arithmetic, [(-7, 2, 2.5), (7, -2, -0.5), (3, 3, 1.5)])


@case
def ts_containers():
    # A fresh list per iteration, an alias of a list, a dict and one-element tuples.
    def collect(x, n: int, bias: torch.Tensor | None):
        table: dict[str, list[int]] = {}
        for i in range(n):
            row = [0]
            alias = row
            alias.append(i)
            table["k{}".format(i)] = row
        if bias is not None:
            x = x + bias
        (only,) = x.chunk(1)
        return table, (only,), "k1" in table

    return scripted(collect, [(vec(1, 2), 2, None), (vec(1, 2), 0, vec(3, 4))])


@case
def ts_raise():
    # The last two argument tuples raise.
    def guarded(x, k: int):
        assert k != 0, "k is zero"
        if k < 0:
            raise ValueError("negative: {}".format(k))
        else:
            y = x / k
        return y

    return scripted(guarded, [(vec(2, 4), 2), (vec(1), 0), (vec(1), -3)])


class Statistics(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0
        self.register_buffer("total", torch.zeros(2))

    def forward(self, x):
        self.calls += 1
        self.total = self.total + x
        return self.total


class Ledger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.statistics = Statistics()
        self.steps = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Tanh())

    def forward(self, x):
        calls = self.statistics.calls
        total = self.statistics.total
        now = self.statistics(self.steps(x))
        return now - total, self.statistics.calls - calls, calls


@case
def ts_module_state():
    # Attributes are read before a method call rebinds them; submodules are named "0", "1".
    return scripted(Ledger(), [(vec(1, -2),), (vec(3, 4),)])


def scaled(x, k: int):
    return x * k


@case
def ts_fork_and_with():
    # A function call, a forked call and a context manager.
    def overlap(x):
        pending = torch.jit.fork(scaled, x, 3)
        with torch.no_grad():
            frozen = scaled(x, 2)
        return torch.jit.wait(pending) + frozen, frozen.requires_grad

    return scripted(overlap, [(vec(1, 2).requires_grad_(),)])


@case
def ts_traced_constants():
    # Tracing leaves a tensor constant, dtype codes and sizes wrapped as tensors.
    offset = vec(0.1, float("inf"), -3)

    def shift(x):
        rows = x.size(0)
        grid = torch.arange(rows * 3, dtype=torch.float64).view(rows, 3)
        return (x + offset)[:, ::2] + grid[:, 1:]

    traced = torch.jit.trace(shift, torch.ones(2, 3))
    return traced, traced, [(torch.ones(2, 3),), (torch.zeros(4, 3),)]


# torch.export and torch.fx


def exported(forward, arguments, **options):
    module = forward
    if not isinstance(forward, torch.nn.Module):
        module = type("Program", (torch.nn.Module,), {"forward": forward})()
    program = torch.export.export(module, tuple(a.clone() for a in arguments[0]), **options)
    return program, program.module(), arguments


@case
def fx_nested_cond():
    # Nested branches capture outer values and reuse the same local names.
    def forward(self, x, y):
        def positive(x):
            return torch.cond(y.sum() > 0, lambda v: v + y, lambda v: v - y, (x,))

        return torch.cond(x.sum() > 0, positive, lambda x: x.clamp(min=float("-inf")) * y, (x,))

    return exported(forward, [(vec(a, a), vec(b, b)) for a, b in [(1, 2), (1, -2), (-1, 3)]])


@case
def fx_scan_and_map():
    # A reversed scan feeds a map whose body has an extra operand.
    from torch._higher_order_ops.map import map as map_rows
    from torch._higher_order_ops.scan import scan

    def forward(self, start, rows):
        last, history = scan(lambda c, r: (c * 2 + r, c - r), start, rows, reverse=True)
        return {"last": last, "rows": map_rows(lambda r, k: r * k, history, last)}

    return exported(forward, [(vec(1, 2), torch.arange(6.0).view(3, 2))])


@case
def fx_dynamic_shapes():
    # Symbolic size arithmetic and a data-dependent size with runtime assertions.
    def forward(self, x):
        n = x.shape[0]
        picked = x[x > 0]
        return x.reshape(n * 2) / (n // 2 + 1), picked.sum() + picked.shape[0]

    arguments = [(torch.arange(2.0 * n).view(n, 2) - 3,) for n in (4, 3, 7)]
    return exported(forward, arguments, dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))


class Keywords(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stack = torch.nn.Sequential(torch.nn.ReLU(inplace=True))

    def forward(self, input, sum):
        early = input * 2
        late = self.stack(input)
        return (-2) ** sum, early + late[..., ::1], input.clamp(max=float("inf")).T


@case
def fx_symbolic_trace():
    # Module and method calls, builtin names, a negative base and an in-place module.
    # The interpreter is the reference: the module's generated code reads `-2 ** sum`.
    module = torch.fx.symbolic_trace(Keywords())
    return module, torch.fx.Interpreter(module).run, [(vec(-1, 2).view(1, 2), vec(2, 3))]
