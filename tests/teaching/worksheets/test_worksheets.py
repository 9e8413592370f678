"""Worksheets: the key against published figures, the form in a browser, the LaTeX in pdflatex."""

import base64
import html
import math
import re
import shutil
import subprocess

import numpy as np
import pytest

import autograd as ag
from autograd import Value, examples, losses, nn
from autograd.engine import topological_sort
from autograd.teaching.render.style import figure

LABELS = [
    *["θ", "α_1", "w₁", "ŷ", "x̂1", "은닉층", "😀", "a&b", "50%", "$x$", "#1", "a^b~c", "{", "}"],
    *[
        "\\end{document}",
        "last\\",
        "</script><b>",
        '"q"',
        "[1]",
        "*",
        "'",
        "a b",
        "a/db",
        "\x1b[0m",
    ],
    *["long" * 5000, "字" * 50, "^^M", "(x)", "Ð", "a\nb"],
]


def worked(**options):
    example = examples.worked_example()
    return ag.worksheet(example.loss, lr=example.lr, **options)


def saved(sheet, folder, name, **options):
    sheet.save(folder / name, **options)
    return (folder / name).read_text("utf-8")


def circuit():
    x, y, z = Value(-2, "x"), Value(5, "y"), Value(-4, "z")
    return ((x + y).named("q") * z).named("f")


def recurrent():
    w, u, h = Value(0.5, "w"), Value(-0.8, "u"), Value(0.1, "h", requires_grad=False)
    for x in 1, 0.5, -1:
        h = (w * h + u * x).tanh().named("h")
    return ((h - 0.3) ** 2 + 0.1 * w**2).named("L")


def classifier(notation="moon"):
    model = nn.MLP(2, [2, 3], activation="relu", seed=3).relabel(notation)
    return losses.cross_entropy(model([0.5, -1]), 1)


def with_labels(labels):
    leaves = [Value(0.1 * i + 0.2, label) for i, label in enumerate(labels)]
    steps = [(x * x).tanh().named(x.label + "!") for x in leaves]
    return ag.sum(steps).named(labels[0] + "?")


def test_the_key_has_the_published_figures():
    key = worked().key
    published = {
        "a10": 0.542397940774351,
        "L": 0.0717834251637335,
        "δ20": 0.0900825796866,
        "dL/dw0_10": 0.00122767155181548,
        "w1_11+": 0.503678035579162,
    }
    assert {name: key[name] for name in published} == pytest.approx(published, abs=1e-12)
    assert len(key) == 9 + 16 + 8 and "x1" not in key and "dL/dx1" not in key
    assert ag.worksheet(circuit()).key == {
        **{"q": 3, "f": -12},
        **{"df/dq": -4, "df/dx": -4, "df/dy": -4, "df/dz": 3},
    }


@pytest.mark.parametrize(
    "build",
    [
        *[circuit, recurrent, classifier, lambda: classifier("ng"), lambda: classifier("mazur")],
        lambda: examples.exercise(5, bias=True).loss,
        lambda: (Value(2) * Value(3) + 1).exp(),
        lambda: with_labels(LABELS[:15]),
        lambda: with_labels(LABELS[15:]),
    ],
)
def test_check_work_accepts_the_key(build):
    y = build()
    key = ag.worksheet(y, lr=0.1).key
    assert [row.verdict for row in ag.check_work(y, key, lr=0.1).rows] == ["right"] * len(key)


def test_only_a_models_weights_are_updated():
    model = nn.Neuron(1, seed=0)
    key = ag.worksheet(model([Value(2, "x")]), lr=1).key
    assert "da/dx" in key and [name for name in key if name[-1] == "+"] == ["w1+", "b+"]


def test_rounding_noise_is_not_an_answer():
    x = Value(0.1, "x")
    key = ag.worksheet(((x + 0.2 - 0.3).named("u") + x * 1e-30).named("y")).key
    assert key["u"] == 0 and key["dy/dx"] == 1
    assert ag.worksheet((x * 1e-30).named("y")).key["dy/dx"] == 1e-30


def test_a_sheet_neither_changes_the_graph_nor_follows_it(tmp_path):
    example = examples.worked_example()
    sheet = ag.worksheet(example.loss, lr=example.lr)
    assert all(node.grad == 0 for node in topological_sort(example.loss))
    example.loss.backward()
    ag.optim.SGD(example.model.parameters(), lr=1).step()
    for answers in False, True:
        expected = saved(worked(), tmp_path, "a.html", answers=answers)
        for same in sheet, ag.worksheet(example.loss, lr=example.lr):
            assert saved(same, tmp_path, "b.html", answers=answers) == expected


@pytest.mark.parametrize("kind", ["html", "tex"])
def test_only_the_key_shows_answers(kind, tmp_path):
    example = examples.worked_example()
    example.loss.backward()
    sheet = ag.worksheet(example.loss, lr=0.3)
    blank, key = (saved(sheet, tmp_path, f"a.{kind}", answers=a) for a in (False, True))
    if kind == "html":
        blank += base64.b64decode(re.search(r'base64,([^"]*)', blank)[1]).decode()
    slopes = [0.2482, 0.2455]
    for digits in (figure(abs(x)) for x in [*sheet.key.values(), *slopes]):
        assert digits in key and not re.search(rf"(?<![\d.]){digits}(?!\d)", blank)


def test_the_key_is_worked(tmp_path):
    text = html.unescape(re.sub("<.*?>", "", saved(worked(), tmp_path, "a.html", answers=True)))
    assert "= w0_10·x1 + w0_20·x2= 0.1 × 0.2 + 0.3 × 0.5" in text
    assert "= ∂L/∂a20 · a20·(1 − a20)= 0.3669 × 0.2455" in text
    assert "= 0.09008 × 0.4 + (−0.02260) × 0.5" in text and "= 0.4 − 0.3 × 0.04886" in text
    assert "(direct ∂L/∂w)" in saved(ag.worksheet(recurrent()), tmp_path, "b.html", answers=True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ag.worksheet(3.0), TypeError, "not float"),
        (lambda: ag.worksheet(Value(1)), ValueError, "a leaf"),
        (lambda: ag.worksheet(circuit(), lr=0), ValueError, "lr must be positive"),
        (lambda: ag.worksheet(Value(-1).log()), FloatingPointError, "log"),
        (lambda: ag.worksheet(Value(0, "x").sqrt().named("y")), ValueError, "dy/dx is inf"),
        (lambda: ag.worksheet(nn.MLP(50, [50, 1])([0] * 50)), ValueError, "at most 300 nodes"),
        (lambda: ag.worksheet((Value(1, "w") * 2).named("w+"), lr=1), ValueError, "change a label"),
        (lambda: ag.worksheet(circuit()).save("a.pdf"), ValueError, r"\.html, \.tex"),
    ],
)
def test_bad_input_names_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with TikZ")
@pytest.mark.parametrize(
    ("make", "answers"),
    [
        (worked, False),
        (lambda: ag.worksheet(classifier("ng"), lr=1e-7), True),
        (lambda: ag.worksheet(with_labels(LABELS[:15]), 1, title=" ".join(LABELS[:24])), True),
        (lambda: ag.worksheet(with_labels(LABELS[15:]), 1), True),
    ],
)
def test_the_latex_compiles_and_fits_the_page(make, answers, tmp_path):
    make().save(tmp_path / "a.tex", answers=answers)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=100)
    log = (tmp_path / "a.log").read_text("latin-1")
    assert done.returncode == 0, log[-1500:]
    assert "Overfull" not in log and "Missing character" not in log


@pytest.fixture
def page(browser):
    """An offline page, which must raise no error and fetch nothing."""
    context, problems = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r))
    yield page
    context.close()
    assert not problems


def visit(page, sheet, folder):
    sheet.save(folder / "form.html")
    page.goto((folder / "form.html").as_uri())


def test_typed_answers_are_marked(page, tmp_path):
    visit(page, worked(), tmp_path)
    box = page.get_by_label("δ21 = ∂L/∂z21")  # −0.0226035
    typed = {
        "right": ["-0.0226", "−0,0226", " -2.26e-2 ", "-.023", "- 0.02", "−2,26E−2", "-0.0226035"],
        "close": ["-0.02261", "-0.022"],
        "wrong": ["0.0226", "-0.0230", "-0.226", "-0.0946", "1"],
        "coarse": ["0", "-0.0"],
        "unread": ["abc", "1.2.3", "-", "0x10", "1e", "Infinity", "1e999", "1/0"],
        "blank": [" "],
    }
    for verdict, texts in typed.items():
        for text in texts:
            box.fill("")
            box.press_sequentially(text)
            box.press("Enter")
            assert box.locator("..").get_attribute("data-verdict") == verdict, text
    assert page.evaluate("document.activeElement.ariaLabel") == "∂L/∂a20"
    page.keyboard.type("0.3669")
    page.keyboard.press("Tab")
    assert page.locator(".score").inner_text() == "1 of 33 right"


def test_coarse_rounding_does_not_excuse_a_wrong_sign(page, tmp_path):
    example = examples.worked_example()
    visit(page, worked(), tmp_path)
    found = by_hand(example, lambda x: float(f"{x:.1e}"))
    found |= {name: -x for name, x in found.items() if name[0] in "dδ"}
    for name, verdict in verdicts(page, worked(), found, "%.1e").items():
        assert (verdict in ("right", "close")) == (name[0] not in "dδ"), name


def by_hand(example, keep, slip=False):
    """The sheet's answers in plain arithmetic, with each figure rounded by `keep`."""
    given = {label: node.data for label, node in example.nodes.items()}
    found, below = {}, [given["x1"], given["x2"]]
    inputs = {1: below}
    for layer in 1, 2:
        for j in 0, 1:
            terms = [given[f"w{layer - 1}_{i + 1}{j}"] * x for i, x in enumerate(inputs[layer])]
            z = found[f"z{layer}{j}"] = keep(sum(terms))
            found[f"a{layer}{j}"] = keep(1 / (1 + math.exp(-z)))
        inputs[layer + 1] = [found[f"a{layer}0"], found[f"a{layer}1"]]
    errors = [keep(a - t) for a, t in zip(inputs[3], example.target)]
    found["L"] = keep(sum(error**2 for error in errors) / 2)
    for layer in 2, 1:
        for j, error in enumerate(errors):
            a = found[f"a{layer}{j}"]
            a = 1 / (1 + math.exp(-a)) if slip else a  # σ′ taken at a
            found[f"dL/da{layer}{j}"] = error
            delta = found[f"δ{layer}{j}"] = keep(error * keep(a * (1 - a)))
            for i, x in enumerate(inputs[layer], 1):
                w = f"w{layer - 1}_{i}{j}"
                found[f"dL/d{w}"] = keep(delta * x)
                found[f"{w}+"] = keep(given[w] - example.lr * found[f"dL/d{w}"])
        errors = [keep(sum(found[f"δ2{j}"] * given[f"w1_{i}{j}"] for j in (0, 1))) for i in (1, 2)]
    return found


def verdicts(page, sheet, found, form):
    fill = """texts => {
        const boxes = [...document.querySelectorAll("input")];
        boxes.forEach((box, i) => { box.value = texts[i]; });
        boxes[0].focus(); boxes[0].blur();
        return boxes.map(box => box.parentElement.dataset.verdict);
    }"""
    return dict(zip(sheet.key, page.evaluate(fill, [form % found[name] for name in sheet.key])))


@pytest.mark.parametrize("seed", range(5))
def test_rounding_passes_and_a_small_slip_does_not(seed, page, tmp_path):
    example = examples.exercise(seed)
    sheet = ag.worksheet(example.loss, lr=example.lr)
    visit(page, sheet, tmp_path)
    for form in "%.2f", "%.3f", "%.4f", "%.1e", "%.2e", "%.3e":
        found = by_hand(example, lambda x, form=form: float(form % x))
        assert set(verdicts(page, sheet, found, form).values()) <= {"right", "close"}, form
    slipped = by_hand(example, lambda x: float(f"{x:.3e}"), slip=True)
    for name, verdict in verdicts(page, sheet, slipped, "%.3e").items():
        if not np.isclose(slipped[name], sheet.key[name], rtol=0.02, atol=0):
            assert verdict == "wrong", name


def test_two_sheets_share_a_page_and_labels_stay_text(page):
    hostile = ag.worksheet(with_labels(["</script><b>", '"><img src=x>']), title="<i>")
    page.set_content(hostile._repr_html_() + ag.worksheet(circuit())._repr_html_())
    assert page.locator("i").count() == 0 and page.locator("img").count() == 2
    assert "</script><b>!" in page.locator("tbody th").all_inner_texts()
    page.get_by_label("q", exact=True).fill("6/2")
    page.keyboard.press("Enter")
    assert page.locator(".score").all_inner_texts() == ["", "1 of 6 right"]


def test_the_form_fits_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, worked(), tmp_path)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
