"""The hard programs run as their references do, and print as they are written out here."""

import textwrap

import pytest

from .cases import CASES
from .checks import assert_agrees, quietly

PRINTED = {
    "ts_rotate": """
        def rotate(a, b, c, n: int):
            for _ in range(n):
                a, b, c = b, c, a
            return a, b, c
    """,
    "ts_condition_read_later": """
        def climb(n: int, limit: int):
            going = n < limit
            going_1 = going
            seen = False
            while going_1:
                n += 3
                going_1, seen = n < limit, going_1
            return n, going_1, going, seen
    """,
    "ts_mutation_between": """
        def spoil(x, items: list[int]):
            items = list(items)
            doubled = x * 2
            size = len(items)
            x.add_(10)
            items.append(size)
            total = x.sum()
            return x.mul_(3) + total, doubled - x, len(items) - size
    """,
    "ts_shadowed_names": """
        def shadow(ops, aten, math: int, inf: float, _0: int):
            range_ = ops + aten
            torch = range_ * math
            getattr_ = inf > 0.0
            for len_ in range(_0):
                torch = torch + len_
            if getattr_:
                torch = torch.clamp(max=float("inf"))
            return torch, inf
    """,
    "ts_constants": r"""
        import torch


        def constants(x):
            low = x.masked_fill(x < 0, float("-inf"))
            full_like = torch.full_like(x, float("nan"))
            hole = torch.where(x > 1, full_like, x)
            sign = torch.copysign(x, -0.0)
            wide = x.to(torch.float64) + 0.1
            return (
                low, hole, sign, 'tab\t \'one\' "two" \\ {} <b>\n', wide, 9223372036854775807,
                1e-300, x * 2j
            )
    """,
    "ts_early_exits": """
        def search(rows: list[list[int]], wanted: int):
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
    """,
    "ts_scalar_arithmetic": '''
        import math


        def divide(a, b):
            """As in TorchScript, dividing by zero gives inf or nan."""
            return a / b if b else a * math.copysign(math.inf, b)


        def arithmetic(a: int, b: int, f: float):
            return (
                a - (b - a), a // b, a % b, math.pow(-2, b), divide(a, b), -(f ** 2),
                round(f, 0), (a < b) == (b < 0)
            )
    ''',
    "ts_containers": """
        import torch


        def collect(x, n: int, bias: torch.Tensor | None):
            table = {}
            for i in range(n):
                row = [0]
                row.append(i)
                table["k{}".format(i)] = row
            if bias is not None:
                x = x + bias
            (only,) = x.chunk(1)
            return table, (only,), "k1" in table
    """,
    "ts_raise": """
        def guarded(x, k: int):
            assert k != 0, "k is zero"
            if k < 0:
                raise ValueError("negative: {}".format(k))
            y = x / k
            return y
    """,
    "ts_module_state": """
        import torch
        import torch.nn.functional as F


        class Statistics:
            def forward(self, x):
                self.calls = self.calls + 1
                self.total = self.total + x
                return self.total


        class Ledger:
            def forward(self, x):
                calls = self.statistics.calls
                total = self.statistics.total
                relu = F.relu(x)
                tanh = torch.tanh(relu)
                now = self.statistics.forward(tanh)
                return now - total, self.statistics.calls - calls, calls
    """,
    "ts_fork_and_with": """
        import torch


        def scaled(x, k: int):
            return x * k


        def overlap(x):
            pending = torch.jit.fork(scaled, x, 3)
            with torch.no_grad():
                frozen = scaled(x, 2)
            return torch.jit.wait(pending) + frozen, frozen.requires_grad
    """,
    "ts_traced_constants": """
        import torch

        # load() supplies CONSTANTS:
        #   c0  float32{3}


        def shift(x):
            rows = x.size(0)
            arange = torch.arange(rows * 3, dtype=torch.float64, device="cpu")
            grid = arange.view(rows, 3)
            return (x + CONSTANTS.c0)[:, ::2] + grid[:, 1:]
    """,
    "fx_nested_cond": """
        def forward(self, x, y):
            if x.sum() > 0:
                if y.sum() > 0:
                    return x + y
                return x - y
            return x.clamp(min=float("-inf")) * y
    """,
    "fx_scan_and_map": """
        import torch


        def forward(self, start, rows):
            items = []
            for row in rows.flip([0]):
                items.append(start - row)
                start = start * 2 + row
            items_1 = []
            for row in torch.stack(items).flip([0]):
                items_1.append(row * start)
            return {"last": start, "rows": torch.stack(items_1)}
    """,
    "fx_dynamic_shapes": """
        def forward(self, x):
            size = x.size(0)
            picked = x[x > 0]
            size_1 = picked.size(0)
            if size_1 < 0:
                raise RuntimeError(
                    "Runtime assertion failed for expression u0 >= 0 on node 'ge'"
                )
            return x.reshape(size * 2) / (size // 2 + 1), picked.sum() + size_1
    """,
    "fx_symbolic_trace": """
        def forward(self, input, sum):
            mul = input * 2
            stack = self.stack[0](input)
            return (-2) ** sum, mul + stack[..., ::1], input.clamp(max=float("inf")).T
    """,
}


#: Older releases of torch export other ops for these, or name them otherwise.
EXPORTED_OTHERWISE = ("fx_scan_and_map", "fx_dynamic_shapes")


def checked_source(name):
    with quietly():
        graph, _, calls = CASES[name]()
        _, reference, _ = CASES[name]()
        return assert_agrees(graph, reference, calls, linewidth=88)


@pytest.mark.parametrize("name", EXPORTED_OTHERWISE)
def test_case_runs_on_any_release(name):
    assert "torch.ops" not in checked_source(name)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.needs(torch="2.9")] * (name in EXPORTED_OTHERWISE))
        for name in CASES
    ],
)
def test_case(name):
    source = checked_source(name)
    assert source == textwrap.dedent(PRINTED[name]).lstrip()
