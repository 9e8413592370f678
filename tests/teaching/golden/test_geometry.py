"""Where things lie in a picture, and in which colour: what must hold however it is drawn."""

import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import autograd as ag
from autograd import examples, nn


def points(shape):
    pairs = re.findall(r"(-?[\d.]+),(-?[\d.]+)", shape.get("d") or shape.get("points"))
    return np.array(pairs, float)


def is_blue(colour):
    red, _, blue = bytes.fromhex(colour[1:])
    return blue > red


def text_of(element):
    return "".join(element.itertext()).strip()


def frames(page, html):
    """The player's picture at each step, as a browser shows it."""
    page.set_content(html)
    page.keyboard.press("Home")
    for _ in range(int(page.get_by_role("slider").get_attribute("max")) + 1):
        yield ElementTree.fromstring(
            page.evaluate(
                "new XMLSerializer().serializeToString(document.querySelector('.autograd-stage'))"
            )
        )
        page.keyboard.press("ArrowRight")


@pytest.fixture
def page(browser):
    page = browser.new_page()
    yield page
    page.close()


def test_each_arrowhead_touches_the_node_that_is_computed():
    root = ElementTree.fromstring(ag.draw(examples.worked_example().loss).svg)
    groups = root.findall("{*}g/{*}g")
    boxes = {g[0].text: g for g in groups if "node" in g.get("class")}
    arrows = [g for g in groups if "edge" in g.get("class")]
    assert len(arrows) == 29
    for arrow in arrows:
        tail, head = (boxes[end] for end in arrow[0].text.split("->"))
        operand = text_of(tail.find("{*}text")).split()[0]
        assert operand in "".join(head.itertext()).split("=", 1)[1]
        tip, outline = points(arrow.find("{*}polygon"))[1], points(head[1])
        assert (outline.min(axis=0) - 3 < tip).all() and (tip < outline.max(axis=0) + 3).all()


def test_a_players_arrow_points_at_the_node_that_changes(page):
    x = ag.Value(3, "x")
    player, seen = ag.step_through(x.exp().sin()), []
    for step, frame in zip(player.steps, frames(page, player.html)):
        if step.node is not None:
            tip, *base = points(frame.find(".//*[@class='flow']/{*}polygon"))
            outline = points(frame.find(".//*[@class='active']"))
            assert (outline.min(axis=0) - 5 < tip).all() and (tip < outline.max(axis=0) + 5).all()
            seen.append((step.phase, tip[0] > np.mean(base, axis=0)[0]))
    assert seen == [("forward", True)] * 2 + [("backward", False)] * 2


def test_values_flow_right_in_a_network_and_deltas_left(page):
    example, directions = examples.worked_example(), set()
    player = ag.step_through(example.model, example.sample, example.target)
    for step, frame in zip(player.steps, frames(page, player.html)):
        for arrowhead in frame.iterfind(".//*[@class='flow']/{*}polygon"):
            tip, *base = points(arrowhead)
            directions.add((step.phase, tip[0] > np.mean(base, axis=0)[0]))
    assert directions == {("forward", True), ("backward", False)}


@pytest.mark.parametrize("weight", [2.0, -2.0])
def test_a_positive_weight_is_blue_and_a_negative_one_orange(weight):
    model = nn.MLP.from_weights([[[weight]]])
    line = ElementTree.fromstring(ag.draw(model).svg).find(".//*[@class='edge']/{*}path")
    assert is_blue(line.get("stroke")) == (weight > 0)
    still = ElementTree.fromstring(ag.watch(model, [0, 1], [2, 3], epochs=0)._repr_svg_())
    (curve,) = [p for p in still.iterfind(".//{*}path") if "c" in p.get("d")]
    assert is_blue(curve.get("stroke")) == (weight > 0)


def test_a_falling_loss_goes_down_the_page_and_to_the_right():
    player = ag.watch(nn.MLP(1, [1], seed=0), [0, 1, 2], [5, 7, 9], epochs=20)
    assert player.history.loss == sorted(player.history.loss, reverse=True)
    paths = ElementTree.fromstring(player._repr_svg_()).iterfind(".//{*}path")
    (curve,) = [points(path) for path in paths if path.get("d").count("L") == 20]
    assert (np.diff(curve, axis=0) > 0).all()


def test_a_samples_first_input_runs_across_and_its_second_up():
    samples, labels = [[0, 0], [0, 3], [8, 1]], [0, 0, 1]
    player = ag.watch(nn.MLP(2, [3, 1], seed=0), samples, labels, epochs=0)
    paths = ElementTree.fromstring(player._repr_svg_()).iterfind(".//{*}path[@paint-order]")
    first, second = (
        np.array(re.findall(r"M([\d.]+),([\d.]+)", path.get("d")), float)
        for path in itertools.islice(paths, 2)
    )
    (origin, above), (right,) = first, second
    assert origin[0] == above[0] < right[0]
    assert (origin[1] - right[1]) / (origin[1] - above[1]) == pytest.approx(1 / 3, abs=0.01)


def network(*sizes):
    model = nn.MLP(sizes[0], sizes[1:], "sigmoid", seed=0)
    return model, [0.5] * sizes[0], [1] * sizes[-1]


@pytest.mark.parametrize(
    "svg",
    [
        lambda: ag.draw(*network(2, 2, 2)).svg,
        lambda: ag.draw(*network(2, 3, 1)).svg,
        lambda: ag.draw(*network(2, 2, 2, 2)).svg,
        lambda: ag.draw(*network(2, 4, 1)).svg,
        lambda: ag.draw(*network(2, 3, 3, 1)).svg,
        lambda: ag.draw(*network(4, 5, 3)).svg,
        lambda: ag.draw(network(3, 4, 2)[0]).svg,
        lambda: ag.draw(network(2, 4, 4, 1)[0]).svg,
        lambda: ag.draw(examples.worked_example().loss, highlight="x1").svg,
        lambda: ag.step_through(*network(2, 2, 2))._repr_svg_(),
        lambda: ag.watch(
            network(2, 2, 1)[0], examples.GATE_INPUTS, examples.XOR, epochs=30
        )._repr_svg_(),
    ],
)
def test_no_two_labels_overlap(page, svg):
    page.set_content('<meta charset="utf-8">' + svg())
    labels = page.locator("text").evaluate_all(
        """texts => texts.filter(text => text.textContent.trim())
            .map(text => [text.textContent, text.getBoundingClientRect().toJSON()])"""
    )
    assert len(labels) > 20
    for (one, a), (other, b) in itertools.combinations(labels, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        # The box of a line of type is a little taller than its letters.
        assert across < 1 or down < 0.25 * min(a["height"], b["height"]), (one, other)
