"""The steps against the engine and published figures, and the player in a real browser."""

import io
import math
import operator
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageStat

import autograd as ag
from autograd import Value, examples, losses, nn
from autograd.engine import topological_sort

ANY_OPERATION = [
    *[operator.add, operator.sub, operator.mul, operator.truediv, operator.pow],
    *[ag.maximum, ag.minimum, lambda x, y: ag.where(x > y, x, y), lambda x, y: ag.clip(x, 0, y)],
    *[lambda x, y: x.relu(), lambda x, y: x.sqrt(), lambda x, y: abs(x), lambda x, y: 2 - x],
    *[lambda x, y: ag.dot([x, y, 2], [y, y, x]), lambda x, y: ag.sum([x, y, x, 1])],
    lambda x, y: ag.nn.Neuron(2, seed=0)([x, y]),
]


@st.composite
def graphs(draw):
    numbers = st.sampled_from([0.0, 1.0, -1.0]) | st.floats(-3, 3)
    nodes = [Value(draw(numbers), requires_grad=i != 2) for i in range(3)]
    for _ in range(draw(st.integers(1, 9))):
        other = nodes[draw(st.integers(0, len(nodes) - 1))]
        nodes.append(
            draw(st.sampled_from(ANY_OPERATION))(*draw(st.permutations([nodes[-1], other])))
        )
    return nodes[-1]


def final_gradients(player):
    return {step.receiver: step.gradient for step in player.steps if step.receiver is not None}


@settings(max_examples=80, deadline=None, derandomize=True)
@given(graphs())
def test_the_steps_end_with_the_engines_gradients_to_the_bit(y):
    assume(math.isfinite(y.data))
    found, nodes = final_gradients(ag.step_through(y)), topological_sort(y)
    assert all(node.grad == 0 for node in nodes)
    y.backward()
    assert [repr(found.get(node, 0.0)) for node in nodes] == [repr(node.grad) for node in nodes]


def test_the_worked_example_goes_forward_then_backward_to_the_published_figures():
    example = examples.worked_example()
    player = ag.step_through(example.loss)
    computed = [node for node in topological_sort(example.loss) if node.op]
    assert [step.node for step in player.steps if step.phase == "forward"] == computed
    passed_on = [step.node for step in player.steps if step.place is not None]
    assert list(dict.fromkeys(passed_on)) == computed[::-1]
    working = [step.working for step in player.steps]
    assert "z10 = 0.1 × 0.2 + 0.3 × 0.5 = 0.17" in working
    assert "w1_10.grad += 0.09008 × 0.5424  →  0.04886" in working
    assert "a10.grad += 0.09008 × 0.4  →  −0.01130 + 0.03603 = 0.02473" in working
    gradient = final_gradients(player)[example.nodes["w0_10"]]
    assert gradient == pytest.approx(0.00122767155181548, rel=1e-12)


def test_a_result_that_is_not_finite_stops_after_the_forward_pass():
    steps = ag.step_through(Value(-8, "x") ** (1 / 3)).steps
    assert [step.phase for step in steps] == ["start", "forward", "end"]
    assert "power" in steps[-1].working


def test_a_zero_gradient_stays_zero_through_an_infinite_slope():
    x = Value(0, "x")
    player = ag.step_through((x.sqrt() - 1).relu())
    assert final_gradients(player)[x] == 0
    assert player.steps[-2].working.startswith("x.grad += 0 × ∞, but a branch not taken")


def test_a_branch_not_taken_stops_an_infinite_gradient():
    x = Value(-1, "x")
    player = ag.step_through(x.relu().sqrt())
    assert final_gradients(player)[x] == 0
    assert player.steps[-2].working.startswith("x.grad += ∞ × 0, but relu passes nothing")


def test_a_computed_zero_times_infinity_has_no_value_as_in_the_engine():
    x = Value(0, "x")
    y = x.sqrt() * x.sqrt()
    player = ag.step_through(y)
    assert math.isnan(final_gradients(player)[x]) and math.isnan(ag.gradients(y, x))
    assert player.steps[-2].working == "x.grad += 0 × ∞, which has no value  →  NaN"


def test_a_gradient_that_floats_would_lose_is_the_engines():
    x = Value(1, "x")
    player = ag.step_through(x * 1e200 * 1e-200 * 1e-200)
    assert final_gradients(player)[x] == pytest.approx(1e-200, rel=1e-12, abs=0)
    assert "wider range" in player.steps[-2].working


def test_an_edge_is_called_a_derivative_only_if_no_other_path_joins_its_ends():
    x = Value(3, "x")
    for y in x * x, x * x.exp().named("e"):
        assert not any("∂y/∂x" in step.rule for step in ag.step_through(y.named("y")).steps)
    assert ag.step_through((x * 2).named("y")).steps[-2].rule == "x.grad += y.grad × ∂y/∂x"


def test_nodes_with_equal_numbers_stay_apart():
    x = Value(1, "x")
    a, b = (x * 1).named("a"), (x**1).named("b")
    found = final_gradients(ag.step_through(2 * a - b))
    assert (found[a], found[b], found[x]) == (2, -1, 1)


def network(notation="moon"):
    example = examples.worked_example()
    return ag.step_through(example.model.relabel(notation), example.sample, example.target, lr=0.3)


def test_a_network_goes_forward_back_and_updates_to_the_published_figures():
    steps = network().steps
    phases = ["start", *["forward"] * 5, *["backward"] * 8, *["update"] * 4, "end"]
    assert [step.phase for step in steps] == phases
    working = "\n".join(step.working for step in steps)
    assert "δ10 = (0.4 × 0.09008 + 0.5 × (−0.02260)) × 0.2482 = 0.006138" in working
    assert "w0_10 ← 0.1 − 0.3 × 0.001228 = 0.09963" in working


@pytest.mark.parametrize("loss", [losses.half_squared_error, losses.mse, losses.cross_entropy])
@pytest.mark.parametrize("activation", ["relu", "tanh", "identity", lambda z: z * z.sigmoid()])
def test_a_networks_arithmetic_holds_as_written_and_changes_no_weight(activation, loss):
    model = nn.MLP(2, [2, 3, 2], activation, activation, seed=3)
    sample, target = [0.7, -0.4], 1 if loss is losses.cross_entropy else [0.2, -1]
    before = [(p.data, p.grad) for p in model.parameters()]
    steps = ag.step_through(model, sample, target, loss=loss, lr=0.2).steps
    assert [(p.data, p.grad) for p in model.parameters()] == before
    text = "\n".join(step.working for step in steps).replace("−", "-").replace("×", "*")
    sums = re.findall(r"[=←:] ([-+*() .\de]+) = ([-.\de]+)", text)
    assert len(sums) == 7 * 6  # for each unit: z, δ, two gradients and two updates
    for written, answer in sums:
        assert eval(written) == pytest.approx(float(answer), rel=2e-3, abs=2e-4)
    loss(model(sample), target).backward()
    ag.optim.SGD(model.parameters(), 0.2).step()
    after = float(steps[-1].rule.split()[-1].rstrip("."))
    assert after == pytest.approx(loss(model(sample), target).data, rel=1e-3)


def test_a_penalty_is_not_passed_off_as_delta_times_input():
    neuron = nn.MLP.from_weights([[[2.0]]])
    w = neuron.parameters()[0]
    steps = ag.step_through(neuron, [1], 0, loss=lambda y, t: y + w * w, lr=0.1).steps
    assert steps[-3].working == "w0_10: 1 × 1 + its other uses = 5"
    assert "from 6 to 3.75" in steps[-1].rule  # w is now 1.5


def test_a_network_with_no_target_or_no_finite_loss_stops_after_the_forward_pass():
    model = nn.MLP.from_weights([[[1e300]]])
    assert [s.phase for s in ag.step_through(model, [1]).steps] == ["start", "forward", "end"]
    assert ag.step_through(model, [1e300], 0).steps[-1].heading == "No backward pass"


@pytest.mark.parametrize("make", [network, lambda: square('#read("x") <&>')])
def test_a_pdf_has_a_page_for_each_step(make, tmp_path):
    (player := make()).save(tmp_path / "steps.pdf")
    pages = re.findall(rb"/Type\s*/Page\b", (tmp_path / "steps.pdf").read_bytes())
    assert len(pages) == len(player.steps)


def test_the_steps_are_one_pass_over_the_values_that_the_forward_pass_saw():
    x = Value(3, "x")
    y = (x * x).named("y")
    y.backward()
    x.data = 10
    player = ag.step_through(y)
    assert player.steps[1].working == "y = 3 × 3 = 9" and final_gradients(player)[x] == 6
    assert (x.data, x.grad) == (10, 6)


def test_a_lone_leaf_or_constant_has_steps():
    assert [s.phase for s in ag.step_through(Value(1)).steps] == ["start", "backward", "end"]
    assert "constant" in ag.step_through(Value(1, requires_grad=False)).steps[-1].rule


def test_refusals(tmp_path):
    assert len(ag.step_through(ag.sum([Value(i) for i in range(149)])).steps) == 153
    with pytest.raises(ValueError, match="at most 150 nodes and 400 edges, but this graph has 151"):
        ag.step_through(ag.sum([Value(i) for i in range(150)]))
    with pytest.raises(ValueError, match="has 2 and 401"):
        ag.step_through(ag.sum([Value(1)] * 401))
    with pytest.raises(TypeError, match="give it a sample"):
        ag.step_through(nn.Neuron(1))
    with pytest.raises(TypeError, match="go with a network"):
        ag.step_through(Value(1), lr=0.1)
    with pytest.raises(TypeError, match="not list"):
        ag.step_through([Value(1)])
    with pytest.raises(TypeError, match=r"step_through\(model\(x\)\)"):
        ag.step_through(nn.Module(), [1], 0)
    with pytest.raises(ValueError, match="lr must be"):
        ag.step_through(nn.Neuron(1), [1], 0, lr=-1)
    with pytest.raises(ValueError, match=r"\.html, \.svg"):
        ag.step_through(Value(1)).save(tmp_path / "steps.png")


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and afterwards checks that it raised no error and fetched nothing."""
    problems, contexts = [], []

    def open_page(html, **options):
        (tmp_path / "page.html").write_text(html, "utf-8")
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r))
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


def square(label="x"):
    x = Value(3, label)
    return ag.step_through((x * x).named("y"))


def caption(player):
    return player.locator(".autograd-caption").inner_text()


def shown(player):
    """The lines of the picture that can be seen."""
    return player.locator("svg text").evaluate_all(
        """texts => texts.map(text => [...text.childNodes]
            .filter(n => getComputedStyle(n.tagName ? n : text).visibility == "visible")
            .map(n => n.textContent).join("").trim())"""
    )


def test_the_buttons_reveal_and_hide_each_number(visit):
    page = visit(square().html)
    assert "y = x × x" in shown(page) and "y = x × x = 9" not in shown(page)
    seen = []
    for _ in range(6):  # the last click is past the end
        page.get_by_role("button", name="Next").click()
        seen.append(sorted(line for line in shown(page) if line[:5] == "grad " and "=" not in line))
    assert "y = x × x = 9" in shown(page) and "Step 6 of 6" in caption(page)
    full = ["grad 1", "grad 6"]
    assert seen == [[], ["grad 0", "grad 1"], ["grad 1", "grad 3"], full, full, full]
    page.get_by_role("button", name="Back").click()
    assert "x.grad += 1 × 3  →  3 + 3 = 6" in caption(page)
    page.get_by_role("button", name="Back").click()
    assert "grad 3" in shown(page) and "grad 6" not in shown(page)


def test_the_keys_and_the_slider(visit, tmp_path):
    ag.step_through(examples.worked_example().loss).save(tmp_path / "saved.html")
    page = visit((tmp_path / "saved.html").read_text("utf-8"))
    keys = ("ArrowLeft", 1), ("ArrowRight", 2), ("End", 40), ("ArrowLeft", 39), ("Home", 1)
    for key, step in keys:
        page.keyboard.press(key)
        assert f"Step {step} of 40" in caption(page)
    slider = page.get_by_role("slider")
    slider.click()  # in the middle
    middle = int(slider.input_value())
    assert middle in (19, 20) and f"Step {middle + 1} of" in caption(page)
    page.keyboard.press("ArrowRight")  # one step, although the slider has the focus
    assert int(slider.input_value()) == middle + 1 and f"Step {middle + 2} of" in caption(page)


def test_play_runs_until_paused_or_done(visit):
    page = visit(square().html)
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(1500)
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(60_000)
    assert "Step 3 of 6" in caption(page)
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(60_000)
    assert "Step 6 of 6" in caption(page) and page.get_by_role("button", name="Play").is_visible()


def test_two_players_on_a_page_do_not_interfere(visit):
    page = visit('<meta charset="utf-8">' + square()._repr_html_() * 2)
    first, second = page.locator(".autograd-steps").all()
    first.get_by_role("button", name="Next").click()
    second.locator("svg").click()
    page.keyboard.press("End")
    assert "Step 2 of" in caption(first) and "Step 6 of" in caption(second)
    assert "grad 6" in shown(second) and "grad 6" not in shown(first)


def test_without_scripts_a_still_picture_remains(visit):
    page = visit(square().html, java_script_enabled=False)
    assert page.locator("img").bounding_box()["height"] > 100
    assert page.get_by_role("button").count() == 0
    page = visit('<meta charset="utf-8">' + square()._repr_svg_())
    assert {"y = x × x = 9", "grad 6"} <= set(shown(page)) and "grad 3" not in shown(page)


@pytest.mark.parametrize(
    "label",
    ["</script><b>x", "<!--<script>", "</text><b>", "</title>", "a&b|{0}\\", "은닉층", "`${x}`'\""],
)
def test_a_hostile_label_stays_text(visit, label):
    player = ag.step_through((Value(3, label) * 2).named(label + "!"))
    page = visit(player.html)
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    assert f"{label}.grad += 1 × 2" in caption(page) and f"{label} = 3" in shown(page)
    assert page.locator("b").count() == 0 and label in page.title()
    assert f"{label}.grad += 1 × 2 → 2" in [
        " ".join(text.split())
        for text in visit('<meta charset="utf-8">' + player.svg).locator("text").all_text_contents()
    ]


def test_the_animation_shows_each_step_in_turn(visit):
    page = visit('<meta charset="utf-8">' + square().svg)
    page.evaluate("document.querySelector('svg').pauseAnimations()")
    moments = [(1, 1, None), (2.5, 2, None), (4, 3, "grad 0"), (6, 4, "grad 3"), (8, 5, "grad 6")]
    for seconds, step, gradient in [*moments, (10, 6, "grad 6"), (14, 1, None)]:
        page.evaluate("t => document.querySelector('svg').setCurrentTime(t)", seconds)
        lines = shown(page)
        assert [line[:6] for line in lines if line.startswith("Step")] == [f"Step {step}"]
        assert {"grad 0", "grad 3", "grad 6"} & set(lines) == {gradient} - {None}


def test_the_animation_plays_inside_a_plain_img(visit, tmp_path):
    square().save(tmp_path / "steps.svg")
    page = visit('<img src="steps.svg">', viewport={"width": 400, "height": 200})
    frames = set()
    for _ in range(100):
        frames.add(page.screenshot())
        if len(frames) == 3:
            break
        page.wait_for_timeout(200)
    assert len(frames) == 3


def test_a_networks_numbers_appear_in_turn_in_its_own_notation(visit):
    page = visit(network("mazur").html)
    assert {"neth1 = ?", "w5 = 0.4"} <= set(shown(page))
    page.get_by_role("slider").fill("10")
    assert page.locator(".autograd-caption sub").first.inner_text() == "h1"
    assert {"neth1 = 0.17", "δ = 0.006138", "δ = ?", "w5 = 0.4"} <= set(shown(page))
    page.keyboard.press("End")
    assert "w5 = 0.3853" in shown(page) and not any("?" in line for line in shown(page))


@pytest.mark.parametrize("size", [(1280, 720), (844, 390), (390, 844)])
@pytest.mark.parametrize("in_notebook", [False, True])
def test_the_active_node_and_the_buttons_stay_in_view(visit, size, in_notebook):
    player = ag.step_through(examples.worked_example().loss)
    notebook = '<!DOCTYPE html><meta charset="utf-8"><div style="height:300px"></div>'
    html = notebook + player._repr_html_() if in_notebook else player.html
    page = visit(html, viewport={"width": size[0], "height": size[1]})
    page.get_by_role("button", name="Back").focus()
    hidden = """() => [...document.querySelectorAll(".active, button")].filter((part) => {
        const box = part.getBoundingClientRect();
        const stage = part.closest("div").getBoundingClientRect();
        return box.top < Math.max(0, stage.top) || box.bottom > Math.min(innerHeight, stage.bottom)
            || box.left < stage.left || box.right > Math.min(innerWidth, stage.right);
    }).length"""
    for key in "End", "ArrowLeft", "Home", *["ArrowRight"] * 18:
        page.keyboard.press(key)
        assert page.locator(".active").count() == 1 and page.evaluate(hidden) == 0


def test_a_notebook_keeps_its_own_shortcuts(visit):
    listener = "<script>heard = [];"
    listener += "document.addEventListener('keydown', e => heard.push(e.key), true)</script>"
    page = visit('<meta charset="utf-8">' + listener + square()._repr_html_())
    page.get_by_role("button", name="Next").click()
    for key in "ArrowRight", "Control+s":
        page.keyboard.press(key)
    assert "Step 3 of" in caption(page) and page.evaluate("heard") == ["Control", "s"]
    assert page.locator("[data-lm-suppress-shortcuts]").count() == 0


def test_a_script_run_from_an_outer_container_finds_its_player(visit):
    page = visit('<meta charset="utf-8"><div id="outer"></div>')
    page.evaluate(
        """html => {
            outer.innerHTML = `<div>${html}</div>`;
            const textContent = outer.querySelector("script").textContent;
            outer.append(Object.assign(document.createElement("script"), { textContent }));
        }""",
        square()._repr_html_(),
    )
    assert page.locator(".autograd-steps button").count() == 3
    assert "still picture" not in page.inner_text("body")


def test_the_page_has_a_heading_and_a_dark_style(visit):
    for scheme, is_dark in ("light", False), ("dark", True):
        page = visit(square().html, color_scheme=scheme, viewport={"width": 640, "height": 500})
        assert page.get_by_role("heading").inner_text() == "Backpropagation from y, step by step"
        brightness = ImageStat.Stat(Image.open(io.BytesIO(page.screenshot())).convert("L")).mean[0]
        assert (brightness < 60) if is_dark else (brightness > 200)


def test_a_training_run_scrubs_and_plays(visit):
    model = nn.MLP(2, [2, 1], seed=1)
    player = ag.watch(
        model, examples.GATE_INPUTS, examples.XOR, epochs=200, loss=losses.binary_cross_entropy
    )
    page = visit(player.html)
    assert "Epoch 200 of 200" in caption(page) and "4 of 4 right" in caption(page)
    titles = {"Network", "Hidden space", "Decision boundary", "Loss", "Gradient"}
    assert titles <= set(shown(page))
    pictures = page.locator("image").evaluate_all("all => all.map(i => i.href.baseVal)")
    page.keyboard.press("Home")
    assert "Epoch 0 of 200" in caption(page) and "4 of 4" not in caption(page)
    at_first = page.locator("image").evaluate_all("all => all.map(i => i.href.baseVal)")
    assert [a == b for a, b in zip(pictures, at_first)] == [True] * 2 + [False] * 4  # the inputs
    page.clock.install(time=0)
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(60_000)
    assert "Epoch 200 of 200" in caption(page)
