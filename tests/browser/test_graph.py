"""Graphs in a notebook that is reopened untrusted and with no kernel."""

import copy
import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from playwright.sync_api import expect

import jupyter_tensorview as tv
from jupyter_tensorview.graphs import model
from jupyter_tensorview.view import PAYLOAD_TYPE

from ..extension.payloads import bundle_of
from ..graphs.test_structure import Block, Stack, X, exported
from .outputs import button, clipboard, part, watch_errors, write_notebook

MARKUP = "<img src=x onerror=alert(1)>"
STACK = Stack(*(Block() for _ in range(31)), Block(3.0))
SVG = "{http://www.w3.org/2000/svg}"


def call(name, *arguments, scope=(), size=8):
    value = model.Value(name, model.Type("float32", (2, size)), named=True)
    place = model.Location("net.py", len(name), f"apply_{name}()")
    function = model.Global(f"F.{name}", "import torch.nn.functional as F")
    origin = model.Origin(f"aten.{name}.default", scope, place)
    return model.Op((value,), model.Apply(function, arguments), origin)


def network(layers=16, path="layers"):
    """Residual blocks, and a head that adds a constant."""
    x = given = model.Value("x", model.Type("float32", (2, 8)))
    body = []
    for number in range(layers):
        scope = (model.Scope(f"{path}.{number}", "Block"),)
        weight = model.Weight((path, number, "weight"), None, model.Type("float32", (32, 8)))
        body.append(call("linear", x, weight, scope=scope, size=32))
        body.append(call("gelu", *body[-1].outputs, scope=scope, size=32))
        body.append(call("pool", *body[-1].outputs, scope=scope))
        body.append(call("add", x, *body[-1].outputs, scope=scope))
        (x,) = body[-1].outputs
    body.append(call("shift", x, model.Constant(lambda: np.array([1.5, 2.5]))))
    entry = model.Function(
        "forward", (model.Parameter(given),), tuple(body), *body[-1].outputs, True
    )
    return model.Graph(entry, "test", "Net")


def recurrent():
    start, inner, last, item, chosen = (model.Value(name, named=True) for name in "hhhxy")
    step, clip = call("tanh", inner, item), call("clamp", last)
    carry = model.Carry(start, inner, *step.outputs, last)
    loop = model.Loop((step,), (carry,), model.Apply(model.Global("range"), (3,)), (item,))
    arms = model.Block((clip,), clip.outputs), model.Block((), (0,))
    body = loop, model.If((chosen,), (model.Operator(">", (last, 1)),), arms)
    result = model.Operator("+", (chosen, 1))
    return model.Graph(model.Function("rnn", (model.Parameter(start),), body, result), "test")


def hostile():
    x = model.Value(MARKUP, model.Type(MARKUP, (MARKUP,)))
    origin = model.Origin(MARKUP, (model.Scope(MARKUP, MARKUP),), model.Location(MARKUP, 1, MARKUP))
    body = [model.Op((), model.Apply(model.Global("print"), (x, MARKUP)), origin, True)] * 4
    entry = model.Function("f", (model.Parameter(x),), tuple(body), x)
    return model.Graph(entry, MARKUP, MARKUP)


def wide():
    """The only needle is at the far end of a long line, far down a long listing."""
    x = model.Value("x")
    body = [call(f"step{number}", x) for number in range(90)]
    body.append(call("last", *range(150), "needle"))
    return model.Graph(model.Function("f", (model.Parameter(x),), tuple(body), x), "test")


class Encoder(torch.nn.Module):
    def forward(self, x):
        return [x := torch.tanh(x) for _ in range(4)]


class Decoder(torch.nn.Module):
    def forward(self, skips):
        x = skips[-1].neg()
        for skip in reversed(skips):
            x = torch.maximum(x, skip).sin()
        return x


class UNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = Encoder(), Decoder()

    def forward(self, x):
        return self.decoder(self.encoder(x))


class ConvNorm(torch.nn.Module):
    def __init__(self, before, after):
        super().__init__()
        self.conv, self.prenorm = torch.nn.Conv1d(before, after, 1), torch.nn.Tanh()
        self.norm = torch.nn.BatchNorm1d(after)

    def forward(self, x):
        x = self.prenorm(self.conv(x))
        return self.norm(x)


class Up(torch.nn.Module):
    def __init__(self, before, after):
        super().__init__()
        self.block = ConvNorm(before, after)

    def forward(self, x, skip):
        return self.block(skip) + x.mean()


class Widening(torch.nn.Module):
    """Modules of one class and of several widths, then a loop that reads a mask."""

    def __init__(self):
        super().__init__()
        self.downs = torch.nn.ModuleList([ConvNorm(1, 2), ConvNorm(2, 3)])
        self.ups = torch.nn.ModuleList([Up(3, 4), Up(2, 5)])
        self.tail = torch.nn.ModuleList(Up(5, 5) for _ in range(3))

    def forward(self, x):
        low = self.downs[0](x)
        lower = self.downs[1](low)
        mask = lower.sum(1)
        x = self.ups[1](self.ups[0](x, lower), low)
        for layer in self.tail:
            x = layer(mask, x)
        return x


def contradictory():
    bundle = copy.deepcopy(bundle_of(tv.to_python(network(1))))
    bundle[PAYLOAD_TYPE]["content"]["statements"][-1]["code"] = [999]
    return bundle


@pytest.fixture(scope="module")
def saved(server, browser, tmp_path_factory):
    """Gives each output by its name. No test may cause a script error or leave the server."""
    uses = ("folds", "search", "names", "segments", "diagram", "keys", "gestures", "save")
    views = dict.fromkeys(uses, tv.to_python(network()))
    views |= {"loop": tv.to_python(recurrent()), "hostile": tv.to_python(hostile())}
    views |= {"contradictory": contradictory(), "unet": tv.view(torch.fx.symbolic_trace(UNet()))}
    views |= dict.fromkeys(("copy", "words", "calls"), tv.view(exported(STACK)))
    widening = tv.view(torch.export.export(Widening().eval(), (torch.ones(1, 1, 7),)))
    views |= dict.fromkeys(("shapes", "instance", "rank", "into loop"), widening)
    views |= {"segment": tv.to_python(exported(STACK)).segments["forward"]}
    views |= {
        "cut": tv.view(exported(STACK), threshold=9),
        "far": tv.to_python(wide(), linewidth=900),
    }
    path = write_notebook(tmp_path_factory.mktemp("graphs") / "graphs.ipynb", views.values())
    notebook = server.open(browser, path, kernel=False)
    errors = watch_errors(notebook)
    yield lambda name: notebook.output(list(views).index(name))
    fetched = notebook.page.evaluate("performance.getEntriesByType('resource').map(it => it.name)")
    notebook.close()
    assert not errors
    assert [url for url in fetched if not url.startswith((server.url, "data:"))] == []


def row(output, text):
    return part(output, "code-row").filter(has_text=text).first


def node(output, text):
    return part(output, "node").filter(has_text=text).first


def inspected(output, label):
    return part(output, "inspector-rows").locator(f"> :text-is('{label}') + div")


def diagram_of(output):
    button(output, "diagram").click()
    expect(part(output, "node").first).to_be_visible()
    return output


def test_code_is_folded_by_module_with_repeats_noted(saved):
    output = saved("folds")
    expect(output).to_contain_text("Net · test · 1 input float32{2,8}")
    expect(output).to_contain_text("layers.0…15 ×16 Block, 64 statements → add float32{2,8}")
    expect(output).not_to_contain_text("self.layers[3].weight")
    row(output, "layers.3 ").click()
    expect(output).to_contain_text("self.layers[3].weight")
    expect(output).not_to_contain_text("self.layers[4].weight")
    button(output, "Unfold everything").click()
    expect(part(output, "code-row").filter(has_text="F.gelu")).to_have_count(16)


def test_search_opens_the_way_to_each_match_and_closes_it_again(saved):
    output = saved("search")
    search = output.get_by_label("search")
    button(output, "Fold everything").click()
    search.fill("F.GELU")
    expect(output).to_contain_text("1 of 16")
    search.press("Enter")
    expect(inspected(output, "module")).to_have_text("layers.1  Block")
    expect(part(output, "code-row", "found")).to_have_count(1)
    assert "".join(output.locator("mark").all_text_contents()) == "F.gelu"
    search.fill("(.*")
    expect(output).to_contain_text("no match")


def test_a_name_shows_its_type_definition_uses_and_source(saved):
    output = saved("names")
    part(row(output, "F.shift"), "variable").filter(has_text="add").click()
    expect(part(output, "inspector-title")).to_contain_text("add  float32{2,8}")
    expect(inspected(output, "used")).to_have_text("shift = F.shift(add, CONSTANTS.c0)")
    expect(inspected(output, "source")).to_have_text("net.py:3  apply_add()")
    expect(inspected(output, "module")).to_contain_text("layers.15")
    button(inspected(output, "defined"), "add = F.add(add, pool)").click()
    expect(part(output, "code-row", "selected")).to_contain_text("add = F.add(add, pool)")
    part(output, "variable").filter(has_text="CONSTANTS.c0").click()
    expect(inspected(output, "values")).to_contain_text("2.5")


def test_a_segment_is_shown_and_copied_alone(saved):
    output, program = saved("segments"), tv.to_python(network())
    button(output, "Copy the code").click()
    assert clipboard(output) == program.source
    output.get_by_label("Segment").select_option("forward")
    expect(output).not_to_contain_text("import torch")
    button(output, "Copy the code").click()
    assert clipboard(output) == "\n\n".join(program.segments[s] for s in ("header", "forward"))


def test_the_diagram_starts_collapsed_and_shares_the_selection(saved):
    output = diagram_of(saved("diagram"))
    expect(part(output, "node-title")).to_have_text(["x", "layers.0…15", "shift", "return"])
    node(output, "×16").click()
    node(output, "layers.1").click()
    expect(part(output, "wire-label").filter(has_text="2×32")).to_have_count(2)
    node(output, "gelu").click()
    expect(part(output, "wire", "selected")).to_have_count(2)
    button(output, "code").click()
    expect(part(output, "code-row", "selected")).to_contain_text("F.gelu")
    row(output, "F.shift").click(position={"x": 2, "y": 5})
    button(output, "diagram").click()
    expect(part(output, "node", "selected")).to_have_text("shift")
    pane, shown = (
        part(output, *names).bounding_box() for names in (["viewport"], ["node", "selected"])
    )
    assert 0 < shown["y"] - pane["y"] < pane["height"] - shown["height"]


def test_loops_and_branches_are_groups_and_a_carry_runs_back(saved):
    output = diagram_of(saved("loop"))
    expect(part(part(output, "node-block"), "node-title")).to_have_text(
        ["for x in range(3)", re.compile(r"if \w+ > 1"), "else"]
    )
    expect(part(output, "wire-dashed")).to_have_count(1)


def test_everything_works_by_keyboard(saved):
    output = saved("keys")
    part(output, "code").focus()
    for key in ("End", "ArrowUp", "ArrowRight", "ArrowRight", "Enter"):
        output.page.keyboard.press(key)
    expect(part(output, "code-row", "selected")).to_contain_text("F.add")
    button(output, "diagram").press("Enter")
    expect(part(output, "node", "selected")).to_contain_text("add")
    part(output, "viewport").focus()
    for key in ["ArrowUp"] * 4 + ["Enter"]:
        output.page.keyboard.press(key)
    expect(part(output, "node", "selected")).to_have_attribute("aria-expanded", "false")
    expect(part(output, "inspector-title")).to_contain_text("layers.15")
    output.page.keyboard.press("Escape")
    expect(part(output, "inspector")).to_be_hidden()


def test_a_drag_pans_and_the_wheel_zooms_only_with_control(saved):
    output = diagram_of(saved("gestures"))
    page, target = output.page, node(output, "shift")
    target.hover()
    before = target.bounding_box()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 80, before["y"] + before["height"] / 2)
    page.mouse.up()
    assert target.bounding_box()["x"] == pytest.approx(before["x"] + 80, abs=2)
    expect(part(output, "inspector")).to_be_hidden()
    stage = part(output, "canvas").locator("> g")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(stage).to_have_attribute("transform", re.compile(r"scale\(1\.2"))
    zoomed = stage.get_attribute("transform")
    page.mouse.wheel(0, -1200)
    expect(target).not_to_be_in_viewport()
    expect(stage).to_have_attribute("transform", zoomed)


def test_the_diagram_is_saved_as_svg_that_stands_alone(saved):
    output = diagram_of(saved("save"))
    with output.page.expect_download() as download:
        button(output, "save SVG").click()
    assert download.value.suggested_filename == "Net.svg"
    root = ElementTree.parse(download.value.path()).getroot()
    texts = list(root.iter(f"{SVG}text"))
    assert {"layers.0…15", "shift", "2×8"} <= {text.text for text in texts}
    assert all(text.get("fill").startswith("rgb(") and text.get("font-size") for text in texts)


def test_markup_in_names_stays_text(saved):
    output = saved("hostile")
    row(output, "print").click(position={"x": 2, "y": 5})
    for label in ("op", "module", "source"):
        expect(inspected(output, label)).to_contain_text(MARKUP)
    expect(output.locator("img")).to_have_count(0)
    expect(part(diagram_of(output), "node-module")).to_contain_text(MARKUP)
    with output.page.expect_download() as download:
        button(output, "save SVG").click()
    root = ElementTree.parse(download.value.path()).getroot()
    assert {each.tag.removeprefix(SVG) for each in root.iter()} == {
        "svg",
        "g",
        "rect",
        "path",
        "text",
    }
    expect(output.locator("img")).to_have_count(0)


def test_a_payload_that_contradicts_itself_shows_the_static_output(saved):
    expect(saved("contradictory").locator(".jp-mod-static")).to_contain_text("F.gelu(linear)")


def copied(output):
    button(output, "Copy the code").click()
    namespace = {}
    exec(clipboard(output), namespace)
    return namespace


def test_copied_code_runs_whole_or_from_one_segment(saved):
    output = saved("copy")
    assert torch.equal(copied(output)["forward"](STACK, X), STACK(X))
    output.get_by_label("Segment").select_option("forward")
    assert torch.equal(copied(output)["forward"](STACK, X), STACK(X))
    output.get_by_label("Segment").select_option("block_1")
    alone = copied(output)
    assert torch.equal(alone["block_1"](STACK.layers[31], X), STACK.layers[31](X))
    assert "forward" not in alone


def test_a_copy_of_a_cut_program_raises(saved):
    with pytest.raises(AssertionError, match=r"statements? left out"):
        copied(saved("cut"))["forward"](STACK, X)


def test_a_search_takes_words_from_the_op_and_from_any_module_of_a_function(saved):
    output = saved("words")
    search = output.get_by_label("search")
    search.fill("layer.3 tanh")
    expect(output).to_contain_text("1 of 1")
    expect(inspected(output, "module")).to_have_text("layers.3.act  Tanh")
    search.fill("linear layers[31]")
    expect(output).to_contain_text("1 of 2")
    expect(inspected(output, "module")).to_have_text("layers.31.up  Linear")
    search.fill("layer.32 tanh")
    expect(output).to_contain_text("no match")


def test_a_search_brings_its_match_on_screen(saved):
    output = saved("far")
    search = output.get_by_label("search")
    search.evaluate("box => box.scrollIntoView({ block: 'end' })")
    search.fill("needle")
    expect(output.locator("mark")).to_be_in_viewport(ratio=0.9)


def test_a_call_opens_in_place(saved):
    output = diagram_of(saved("calls"))
    expect(node(output, "for layer in self.layers[:31]")).to_contain_text("×31")
    expect(node(output, "tanh")).to_have_count(0)
    node(output, "layers.31").click()
    node(output, "tanh").click()
    expect(inspected(output, "module")).to_have_text("layers.31.act  Tanh")


def test_skip_connections_stay_apart_between_open_modules(saved):
    output = diagram_of(saved("unet"))
    button(output, "Unfold everything").click()
    lines = part(output, "canvas").locator(
        "> g > g > .jp-TensorView-wire > .jp-TensorView-wire-line"
    )
    middles = lines.evaluate_all(
        "all => all.map(it => it.getPointAtLength(it.getTotalLength() / 2)).map(p => [p.x, p.y])"
    )
    assert len(middles) == 6
    gaps = [np.hypot(a[0] - b[0], a[1] - b[1]) for a, b in itertools.combinations(middles, 2)]
    assert min(gaps) > 8


def test_an_opened_box_has_the_shapes_of_its_own_module(saved):
    output = diagram_of(saved("shapes"))
    node(output, "downs.1").click()
    expect(part(output, "wire-label").filter(has_text="?")).to_have_count(0)
    node(output, "batch_norm").click()
    expect(part(output, "wire-caption", "selected")).to_have_text(["1×3×7", "1×3×7"])
    expect(inspected(output, "reads")).to_contain_text("self.norm.weight float32{3}")
    button(output, "code").click()
    expect(row(output, "def conv_norm")).to_contain_text("x: float32{1,2,7}")
    expect(output).to_contain_text("shapes of downs.1")


def test_a_search_keeps_the_instance_and_a_parameter_leads_to_its_argument(saved):
    output = diagram_of(saved("instance"))
    output.get_by_label("search").fill("ups.1 conv1d")
    expect(inspected(output, "module")).to_have_text("ups.1.block.conv  Conv1d")
    opened = part(part(output, "node-module", "node-open"), "node-title")
    expect(opened).to_have_text(["block", "ups.1"])
    inspected(output, "reads").get_by_role("button").first.click()
    expect(part(output, "inspector-title")).to_contain_text("x  float32{1,2,7}")
    passed = inspected(output, "passed").get_by_role("button")
    expect(passed).to_contain_text(["as skip to ups.1.block", "as low to ups.1"])
    inspected(output, "made by").get_by_role("button").click()
    expect(part(output, "node", "selected")).to_contain_text("downs.0")


def test_a_modules_own_name_ranks_first_and_shift_enter_steps_back(saved):
    output = saved("rank")
    search = output.get_by_label("search")
    search.fill("downs.0 norm")
    expect(inspected(output, "module")).to_have_text("downs.0.norm  BatchNorm1d")
    search.press("Enter")
    expect(output).to_contain_text("2 of")
    search.press("Shift+Enter")
    expect(output).to_contain_text("1 of")
    expect(search).to_be_focused()


def test_a_wire_into_a_loop_is_named_inside_and_leads_to_its_source(saved):
    output = diagram_of(saved("into loop"))
    part(output, "wire-caption").filter(has_text="mask 1×7").click()
    expect(inspected(output, "defined")).to_contain_text("mask = lower.sum(")
    expect(part(output, "wire", "selected")).to_have_count(2)


def test_a_copy_says_what_it_needs(saved):
    for name, needs in (("words", "Needs the original model"), ("segment", "it needs the rest")):
        button(saved(name), "Copy the code").click()
        assert needs in clipboard(saved(name)).split("\n")[0]
