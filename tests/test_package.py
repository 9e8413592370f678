"""The import layers, the tour, and the code in the README and the docs."""

import ast
import doctest
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import autograd as ag

ROOT = Path(__file__).parent.parent
# Top to bottom: the modules of each layer, and the libraries that they may import.
LAYERS = [
    ("floats operations", "numpy"),
    ("mode collector engine errors pickling", ""),
    (
        "functions trees data derivatives transforms differences naming losses optim nn state",
        "numpy",
    ),
    ("explaining drawing plot compiler", "graphviz pygraphviz matplotlib llvmlite numpy"),
    ("choice progress training prediction storage examples __main__", "numpy safetensors tqdm"),
]
LAYER_OF = {name: i for i, (names, _) in enumerate(LAYERS) for name in names.split()}
# `model.predict`, `model.save` and `nn.load` are doors to whole jobs, opened only when called.
DOORS = {("nn", "prediction"), ("nn", "storage")}


def imports(path):
    """What a file imports: ours as "autograd.name", and the rest by their top-level name."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def test_a_module_imports_only_from_the_layers_above_it():
    for path in set((ROOT / "autograd").rglob("*.py")) - {ROOT / "autograd/__init__.py"}:
        me = path.relative_to(ROOT / "autograd").parts[0].removesuffix(".py")
        for top, *rest in imports(path):
            if top != "autograd":
                assert top in {*sys.stdlib_module_names, *LAYERS[LAYER_OF[me]][1].split()}, path
            elif (me, rest[0]) not in DOORS:
                assert LAYER_OF[rest[0]] <= LAYER_OF[me], (path, rest[0])
                assert rest[0] == me or not LAYER_OF[rest[0]] == LAYER_OF[me] == 3, (path, rest[0])


def run(*arguments, cwd=ROOT):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_core_loads_no_library():
    code = """
import sys
before = set(sys.modules)
import autograd as ag
model = ag.nn.MLP(2, [2, 2])
ag.losses.cross_entropy(model([1, 2]), 0).backward()
ag.optim.Adam(model.parameters()).step()
ag.hessian(ag.logsumexp)([1, 2])
print({name.split(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    assert run("-c", code).strip() == "{'autograd'}"


def test_every_public_name_exists_and_is_in_the_reference():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    for name in ag.__all__:
        assert getattr(ag, name) and re.search(rf"\b{name}\b", reference), name


def test_the_tour(tmp_path):
    output = run("-m", "autograd", "--out", "new/folder", cwd=tmp_path)
    for text in ("0.566898", "0.071783", "0.001228", "0.099632", "(0.036033 − 0.011302)"):
        assert text in output
    assert "AND: converged" in output and "XOR: did not converge" in output
    pictures = sorted((tmp_path / "new/folder").glob("*.svg"))
    assert len(pictures) == 4
    for picture in pictures:
        assert picture.name in output and ElementTree.parse(picture).getroot().tag.endswith("svg")


@pytest.mark.parametrize("page", ["README.md", *sorted(p.name for p in ROOT.glob("docs/*.md"))])
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path):
    path = ROOT / page if page == "README.md" else ROOT / "docs" / page
    text = path.read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M))
    (tmp_path / "page.py").write_text(code, encoding="utf-8")
    output = run("-X", "utf8", "page.py", cwd=tmp_path)
    for promised in re.findall(r"^print\(.*\)  # → (.*)$", code, re.M):
        assert promised in output
    for link in re.findall(r"\]\((?!http)([^)#]+)", re.sub(r"`[^`]*`", "", text)):
        assert (path.parent / link).exists(), link


@pytest.mark.parametrize("module", [ag.engine, ag.functions])
def test_docstrings(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed
