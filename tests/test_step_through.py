"""The steps against the engine and published figures, and the player in a real browser."""

import math
import operator
import shutil

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import autograd as ag
from autograd import Value, examples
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


@settings(max_examples=150, deadline=None, derandomize=True)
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
    assert player.steps[-2].working.startswith("x.grad += 0 × ∞, but a zero gradient passes")


def test_a_branch_not_taken_stops_an_infinite_gradient():
    x = Value(-1, "x")
    player = ag.step_through(x.relu().sqrt())
    assert final_gradients(player)[x] == 0
    assert player.steps[-2].working.startswith("x.grad += ∞ × 0, but relu passes nothing")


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
    with pytest.raises(TypeError, match="not Neuron"):
        ag.step_through(ag.nn.Neuron(1))
    with pytest.raises(ValueError, match=r"\.html, \.svg"):
        ag.step_through(Value(1)).save(tmp_path / "steps.png")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the player's tests need a browser: put `chromium` on PATH")
    api = pytest.importorskip("playwright.sync_api")
    quiet = "--disable-background-networking --disable-component-update --disable-sync"
    with api.sync_playwright() as playwright:
        arguments = [*quiet.split(), "--no-first-run"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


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
    page = visit('<img src="steps.svg">')
    frames = set()
    for _ in range(100):
        frames.add(page.screenshot())
        if len(frames) == 3:
            break
        page.wait_for_timeout(200)
    assert len(frames) == 3
