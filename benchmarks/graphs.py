"""Printing graphs: time linear in nodes, a real model against `str`, and the size of outputs."""

import operator
import warnings

import torch
import transformers

import jupyter_tensorview as tv
from tests import models

from .measure import bundle_bytes, bundle_of, heading, report, report_alone, seconds

SMALL, LARGE = 1_000, 50_000


def fx_chain(nodes):
    """Every result is used once, so that all of them could be inlined into one expression."""
    graph = torch.fx.Graph()
    x = graph.placeholder("x")
    for step in range(nodes):
        x = graph.call_function(operator.add, (x, step))
    graph.output(x)
    return graph


def fx_fan(nodes):
    """Every result stays alive until the last statement."""
    graph = torch.fx.Graph()
    x = graph.placeholder("x")
    results = [graph.call_function(torch.sin, (x,)) for _ in range(nodes // 2)]
    for result in results:
        x = graph.call_function(torch.maximum, (result, x))
    graph.output(x)
    return graph


def script_branches(nodes):
    """A branch for every four nodes."""
    lines = ["graph(%x0 : int):", "  %one : int = prim::Constant[value=1]()"]
    for n in range(nodes // 4):
        lines += [
            f"  %c{n} : bool = aten::gt(%x{n}, %one)",
            f"  %x{n + 1} : int = prim::If(%c{n})",
            f"    block0():\n      %a{n} : int = aten::sub(%x{n}, %one)\n      -> (%a{n})",
            f"    block1():\n      %b{n} : int = aten::add(%x{n}, %x{n})\n      -> (%b{n})",
        ]
    return torch._C.parse_ir("\n".join([*lines, f"  return (%x{nodes // 4})"]))


def exported_llama(layers):
    sizes = {
        "vocab_size": 100,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_attention_heads": 4,
    }
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=layers, use_cache=False)
    model = transformers.LlamaForCausalLM(config).eval()
    return torch.export.export(model, (torch.arange(8).view(1, 8),))


def display(graph):
    return bundle_of(tv.view(graph))


def scaling(name, build):
    small, large = build(SMALL), build(LARGE)
    (few,) = seconds(lambda: tv.to_python(small).source, rounds=5)
    (many,) = seconds(lambda: tv.to_python(large).source, rounds=3)
    what = f"{name}: time per 1,000 nodes at {LARGE:,}"
    report(what, many * SMALL / LARGE, f"at {SMALL:,}", few, "ms")
    report_alone(f"{name}: output at {LARGE:,}", bundle_bytes(display(large)), "kB")


def main():
    warnings.simplefilter("ignore")
    heading()
    scaling("fx chain", fx_chain)
    scaling("fx, all values alive", fx_fan)
    scaling("TorchScript branches", script_branches)
    resnet = models.exported(models.resnet50)
    source, shown, native = seconds(
        lambda: tv.to_python(resnet).source, lambda: display(resnet), lambda: str(resnet), rounds=15
    )
    report("Exported ResNet-50: `to_python`", source, "`str`", native, "ms")
    report("Exported ResNet-50: text, HTML and JSON", shown, "`str`", native, "ms")
    report_alone("Exported ResNet-50: output", bundle_bytes(display(resnet)), "kB")
    few, many = (len(tv.to_python(exported_llama(layers)).source) for layers in (3, 30))
    report("Exported Llama: source at 30 layers", many, "at 3", few, "kB")


if __name__ == "__main__":
    main()
