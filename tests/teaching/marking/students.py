"""Simulated students, who work exercises with a textbook's plain formulas and know no graph.

`python tests/students.py 200` marks that many sheets of each kind, and prints the rates.
"""

import math
import random
import sys
from collections import Counter
from itertools import pairwise

import autograd as ag
from autograd import Value, losses, nn


class Student:
    """Rounds to `places`, writes some of the steps down, and makes the slips in `slips`."""

    def __init__(self, seed, places, slips=(), **habits):
        self.seed, self.places, self.slips = seed, places, set(slips)
        choose = random.Random(seed).choice
        self.habits = {
            "rounds": choose(["every product", "every product", "each step", "only on paper"]),
            "writes": choose(["all", "all", "no local derivatives", "half", "answers"]),
            "form": choose(["float", "string", "short string"]),
            "order": choose(["slope first", "left to right"]),
        } | habits
        self.claims, self.figures, self.chances = {}, {}, []

    def like(self, slips=(), **habits):
        return Student(self.seed, self.places, slips, **self.habits | habits)

    def r(self, x):
        """A number that has no name."""
        return round(x, self.places) if self.habits["rounds"] == "every product" else x

    def step(self, key, x, kind="step"):
        """A named result. It is an "answer", a "step" on the way, or a "local" derivative."""
        figure, writes = round(x, self.places), self.habits["writes"]
        left_out = {
            "all": False,
            "no local derivatives": kind == "local",
            "half": kind != "answer" and random.Random(f"{self.seed}{key}").random() < 0.5,
            "answers": kind != "answer",
        }[writes]
        if not left_out:
            self.figures[key] = figure
            forms = {"float": figure, "string": f"{figure:.{self.places}f}"}
            self.claims[key] = forms.get(self.habits["form"], f"{figure:.12g}")
        return x if self.habits["rounds"] == "only on paper" else figure

    def errs(self, mistake, how, key):
        """Whether they make this slip here, on the way to `key`."""
        self.chances.append((mistake, how, key))
        return (mistake, how, key) in self.slips

    def times(self, a, b, c):
        return self.r(a * b) * c if self.habits["order"] == "left to right" else a * self.r(b * c)


def sigmoid(z):
    return 1 / (1 + math.exp(-z))


ACTIVATE = {"sigmoid": sigmoid, "tanh": math.tanh, "relu": lambda z: max(z, 0.0)}


def slope(s, activation, z, a, key):
    if activation == "relu":
        return 1.0 if z > 0 or s.errs("missing factor", "through a dead unit", key) else 0.0
    formulas = {"sigmoid": lambda a: a * (1 - a), "tanh": lambda a: 1 - s.r(a * a)}
    if s.errs("wrong operand", "slope taken at a", key):
        return formulas[activation](ACTIVATE[activation](a))
    if s.errs("wrong operand", "z for a in the slope", key):
        return formulas[activation](z)
    if s.errs("wrong formula", "the other activation's slope", key):
        return formulas["tanh" if activation == "sigmoid" else "sigmoid"](a)
    return formulas[activation](a)


def draw(rng, size=1.5):
    return rng.choice([-1, 1]) * round(rng.uniform(0.15, size), 2)


def network(rng):
    widths = [rng.choice([2, 3]), *rng.choice([[2], [2], [3], [2, 2]]), rng.choice([1, 2, 2])]
    acts = [rng.choice(["sigmoid", "tanh", "relu"])] * (len(widths) - 2) + ["sigmoid"]
    W = [[[draw(rng) for _ in range(m)] for _ in range(n)] for m, n in pairwise(widths)]
    B = [[draw(rng, 0.8) for _ in range(n)] for n in widths[1:]]
    x, t = [draw(rng) for _ in range(widths[0])], [rng.choice([0, 1]) for _ in range(widths[-1])]
    lr, last = rng.choice([0.3, 0.5, 0.8]), len(W)
    model = nn.MLP.from_weights(W, B, activation=acts[0], output="sigmoid")
    loss = losses.half_squared_error(model(x), t).named("L")

    def solve(s):
        Z, A = [x], [x]
        for n in range(1, last + 1):
            Z.append([]), A.append([])
            for j in range(widths[n]):
                key, row, inputs = f"z{n}{j}", W[n - 1][j], A[n - 1]
                if n > 1 and s.errs("wrong operand", "z for a going forwards", key):
                    inputs = Z[n - 1]
                if widths[n] == widths[n - 1] and s.errs("wrong operand", "Wᵀ forwards", key):
                    row = [other[j] for other in W[n - 1]]
                bias = 0 if s.errs("missing term", "no bias", key) else B[n - 1][j]
                z = s.step(key, sum(s.r(w * a) for w, a in zip(row, inputs)) + bias)
                Z[n].append(z), A[n].append(s.step(f"a{n}{j}", ACTIVATE[acts[n - 1]](z)))
        half = 1 if s.errs("scale", "no ½", "L") else 0.5
        s.step("L", half * sum(s.r((a - y) ** 2) for a, y in zip(A[last], t)), "answer")
        deltas, stepped = [], {}
        for n in range(last, 0, -1):
            above, deltas = deltas, []
            for j in range(widths[n]):
                key = f"dL/da{n}{j}"
                if n == last:
                    flow = A[n][j] - t[j]
                    flow *= -1 if s.errs("sign", "t − a", key) else 1
                    flow *= 2 if s.errs("scale", "a 2 too many", key) else 1
                else:
                    ws = [row[j] for row in W[n]]
                    for k, w in enumerate(ws):
                        s.step(f"dz{n + 1}{k}/da{n}{j}", w, "local")
                    if widths[n] == widths[n + 1] and s.errs("wrong operand", "Wᵀ", key):
                        ws = W[n][j]
                    if s.errs("updated weight", "stepped first", key):
                        ws = [stepped[n, k, j] for k in range(len(ws))]
                    if s.errs("missing factor", "no weights", key):
                        ws = [1] * len(ws)
                    terms = [s.r(d * w) for d, w in zip(above, ws)]
                    if len(terms) > 1 and s.errs("missing term", "one path", key):
                        terms = terms[:1]
                    flow = sum(terms)
                    if len(terms) > 1 and s.errs("scale", "paths averaged", key):
                        flow /= len(terms)
                flow, key, a = s.step(key, flow), f"da{n}{j}/dz{n}{j}", A[n][j]
                local = s.step(key, slope(s, acts[n - 1], Z[n][j], a, key), "local")
                delta = flow * local
                if acts[n - 1] == "sigmoid" and key not in s.claims and not s.slips:
                    delta = s.times(flow, a, 1 - a)
                if s.errs("missing factor", "no slope", f"δ{n}{j}"):
                    delta = flow
                if s.errs("wrong formula", "factors added", f"δ{n}{j}"):
                    delta = flow + local
                deltas.append(s.step(f"δ{n}{j}", delta))
            for j, delta in enumerate(deltas):
                s.step(f"dL/db{n}{j}", delta, "answer")
                for i, w in enumerate(W[n - 1][j]):
                    name, source = f"w{n - 1}_{i + 1}{j}", A[n - 1][i]
                    key = f"dz{n}{j}/d{name}"
                    if s.errs("wrong operand", "the unit's output for its input", key):
                        source = A[n][j]
                    if s.errs("wrong operand", "the other input", key):
                        source = A[n - 1][i - 1]
                    gradient = delta * s.step(key, source, "local")
                    gradient *= 10 if s.errs("scale", "decimal point", f"dL/d{name}") else 1
                    change = -s.r(lr * s.step(f"dL/d{name}", gradient, "answer"))
                    change *= -1 if s.errs("sign", "uphill", f"Δ{name}") else 1
                    change = s.step(f"Δ{name}", change, "local")
                    stepped[n - 1, j, i] = s.step(f"{name}+", w + change)

    return loss, solve, lr


def circuit(rng):
    """Random gates, each fed by the one before it and by any earlier wire."""
    numbers = {name: draw(rng, 2.5) for name in "xuw"}
    nodes = {name: Value(x, name) for name, x in numbers.items()}
    gates = []
    for i in range(rng.randint(4, 6)):
        op, a = rng.choice(["+", "−", "×", "×", "sigmoid", "tanh", "sin", "²"]), list(nodes)[-1]
        b = rng.choice(list(nodes)[:-1])
        x, y = nodes[a], nodes[b]
        made = {"+": x + y, "−": x - y, "×": x * y, "²": x**2, "sin": x.sin()}
        nodes[f"q{i}"] = (made[op] if op in made else getattr(x, op)()).named(f"q{i}")
        gates.append((f"q{i}", op, a, b))
    out = gates[-1][0]
    if max(abs(node.data) for node in nodes.values()) > 30:
        return circuit(rng)

    def solve(s):
        v = dict(numbers)
        for q, op, a, b in gates:
            x, y = v[a], v[b]
            made = {"+": x + y, "−": x - y, "×": x * y, "²": x * x, "sin": math.sin(x)}
            if op == "−" and s.errs("sign", "reversed", q):
                made["−"] = y - x
            v[q] = s.step(q, made[op] if op in made else ACTIVATE[op](x))
        arriving = {out: [1.0]}
        for name in reversed(nodes):
            if not (terms := arriving.get(name)):
                continue
            key = f"d{out}/d{name}"
            if len(terms) > 1 and s.errs("missing term", "= for +=", key):
                terms = terms[-1:]
            kind = "answer" if name in numbers else "step"
            flow = 1.0 if name == out else s.step(key, sum(terms), kind)
            for _, op, a, b in [gate for gate in gates if gate[0] == name]:
                key = f"d{name}/d{a}" if name != out else f"d{out}/d{a}"
                if op in ACTIVATE:
                    slopes = [slope(s, op, v[a], v[name], key)]
                elif op == "×":
                    is_unswapped = s.errs("wrong operand", "not swapped", key)
                    slopes = [v[a] if is_unswapped else v[b], v[a]]
                elif op == "²":
                    slopes = [v[a] * (1 if s.errs("scale", "no 2", key) else 2)]
                elif op == "sin":
                    slopes = [math.cos(v[a]) * (-1 if s.errs("sign", "−cos", key) else 1)]
                else:
                    slopes = [1, 1 if op == "+" else -1]
                if name != out:
                    slopes[0] = s.step(key, slopes[0], "local")
                for wire, local in zip((a, b), slopes):
                    arriving.setdefault(wire, []).append(s.r(flow * local))

    return nodes[out], solve, None


def recurrent(rng):
    w, u, b, h0, t = draw(rng), draw(rng), draw(rng, 0.5), draw(rng, 0.9), draw(rng)
    xs = [None, *(draw(rng, 1.0) for _ in range(3))]
    W, U, B, h = Value(w, "w"), Value(u, "u"), Value(b, "b"), Value(h0, "h0")
    for k in 1, 2, 3:
        x = Value(xs[k], f"x{k}", requires_grad=False)
        h = (W * h + U * x + B).named(f"z{k}").tanh().named(f"h{k}")
    loss = (0.5 * (h - t) ** 2).named("L")

    def solve(s):
        zs, hs, deltas = [None], [h0], {}
        for k in 1, 2, 3:
            bias = 0 if s.errs("missing term", "no bias", f"z{k}") else b
            zs.append(s.step(f"z{k}", s.r(w * hs[-1]) + s.r(u * xs[k]) + bias))
            hs.append(s.step(f"h{k}", math.tanh(zs[k])))
        s.step("L", 0.5 * s.r((hs[3] - t) ** 2), "answer")
        flow = (hs[3] - t) * (-1 if s.errs("sign", "t − h", "dL/dh3") else 1)
        for k in 3, 2, 1:
            flow, key = s.step(f"dL/dh{k}", flow), f"dh{k}/dz{k}"
            local = s.step(key, slope(s, "tanh", zs[k], hs[k], key), "local")
            local = 1 if s.errs("missing factor", "no slope", f"δ{k}") else local
            deltas[k] = s.step(f"δ{k}", flow * local)
            flow = deltas[k] * (1 if s.errs("missing factor", "no w", f"dL/dh{k - 1}") else w)
        s.step("dL/dh0", flow)
        for name, inputs in ("w", [None, *hs]), ("u", xs), ("b", [1] * 4):
            key = f"dL/d{name}"
            if name == "w" and s.errs("wrong operand", "this step's h", key):
                inputs = hs
            terms = [s.r(deltas[k] * inputs[k]) for k in (1, 2, 3)]
            total = terms[2] if s.errs("missing term", "last step only", key) else sum(terms)
            s.step(key, total / (3 if s.errs("scale", "averaged", key) else 1), "answer")

    return loss, solve, None


def softmax(rng):
    """As one node, as a node for each probability, or written out with exp and a sum."""
    form, classes = rng.choice(["cross_entropy", "softmax", "written out"]), range(3)
    x, ws, bs = draw(rng), [draw(rng) for _ in classes], [draw(rng, 0.8) for _ in classes]
    target, X = rng.randrange(3), Value(x, "x")
    Z = [(Value(ws[k], f"w{k}") * X + Value(bs[k], f"b{k}")).named(f"z{k}") for k in classes]
    if form == "cross_entropy":
        loss = losses.cross_entropy(Z, target)
    elif form == "softmax":
        P = [p.named(f"p{k}") for k, p in enumerate(ag.softmax(Z))]
        loss = losses.half_squared_error(P, [k == target for k in classes])
    else:
        E = [z.exp().named(f"e{k}") for k, z in enumerate(Z)]
        loss = -(E[target] / ag.sum(E).named("S")).named(f"p{target}").log()

    def solve(s):
        def step(key, x, is_named):
            return s.step(key, x) if is_named else s.r(x)

        zs = [s.step(f"z{k}", s.r(ws[k] * x) + bs[k]) for k in classes]
        es = [step(f"e{k}", math.exp(zs[k]), form == "written out") for k in classes]
        total = step("S", sum(es), form == "written out")
        named = {"softmax": classes, "written out": [target]}.get(form, [])
        ps = [step(f"p{k}", es[k] / total, k in named) for k in classes]
        errors = [ps[k] - (k == target) for k in classes]
        if form == "softmax":
            s.step("L", 0.5 * sum(s.r(e * e) for e in errors), "answer")
            errors = [s.step(f"dL/dp{k}", errors[k]) for k in classes]
        else:
            log = math.log10 if s.errs("wrong formula", "log₁₀", "L") else math.log
            s.step("L", -log(max(ps[target], 10**-s.places)), "answer")
        deltas = []
        for j in classes:
            key, delta = f"dL/dz{j}", errors[j]
            if form == "softmax":
                used = [j] if s.errs("missing term", "the diagonal alone", key) else classes
                delta = sum(s.r(s.times(errors[k], ps[k], (k == j) - ps[j])) for k in used)
            deltas.append(s.step(key, -delta if s.errs("sign", "t − p", key) else delta))
            key = f"dL/dw{j}"
            factor = ws[j] if s.errs("wrong operand", "not swapped", key) else x
            s.step(key, deltas[j] * factor, "answer")
        terms = [s.r(delta * w) for delta, w in zip(deltas, ws)]
        is_short = s.errs("missing term", "one path", "dL/dx")
        s.step("dL/dx", terms[target] if is_short else sum(terms), "answer")

    return loss.named("L"), solve, None


def batch_norm(rng):
    """The backward pass follows the formulas in Ioffe and Szegedy's paper."""
    n, eps = rng.choice([3, 4]), 1e-5
    batch = range(n)
    xs = [round(k + rng.uniform(-0.4, 0.4) - 1, 2) for k in rng.sample(range(5), n)]
    gamma, beta, ts = draw(rng), draw(rng), [draw(rng) for _ in batch]
    X, G, B = [Value(xs[i], f"x{i}") for i in batch], Value(gamma, "g"), Value(beta, "b")
    mean = ag.mean(X).named("mu")
    variance = ag.mean([(x - mean) ** 2 for x in X]).named("var")
    spread = (variance + eps).sqrt().named("sd")
    Y = [(G * ((X[i] - mean) / spread).named(f"n{i}") + B).named(f"y{i}") for i in batch]
    loss = losses.half_squared_error(Y, ts).named("L")

    def solve(s):
        mu = s.step("mu", sum(xs) / (1 if s.errs("scale", "no mean", "mu") else n))
        ds = [x - mu for x in xs]
        count = n - s.errs("scale", "n − 1", "var")
        var = s.step("var", sum(s.r(d * d) for d in ds) / count)
        sd = s.step("sd", math.sqrt(var + eps))
        ns = [
            s.step(f"n{i}", ds[i] / (var if s.errs("wrong operand", "var for sd", f"n{i}") else sd))
            for i in batch
        ]
        ys = [s.step(f"y{i}", s.r(gamma * ns[i]) + beta) for i in batch]
        dys = [s.step(f"dL/dy{i}", ys[i] - ts[i]) for i in batch]
        s.step("dL/db", sum(dys) / (n if s.errs("scale", "averaged", "dL/db") else 1), "answer")
        inputs = ys if s.errs("wrong operand", "y for x̂", "dL/dg") else ns
        s.step("dL/dg", sum(s.r(dy * x) for dy, x in zip(dys, inputs)), "answer")
        dns = [
            s.step(
                f"dL/dn{i}", dy * (1 if s.errs("missing factor", "no γ", f"dL/dn{i}") else gamma)
            )
            for i, dy in enumerate(dys)
        ]
        dvar = sum(s.r(dn * d) for dn, d in zip(dns, ds)) * s.r(-0.5 * (var + eps) ** -1.5)
        dvar = s.step("dL/dvar", -dvar if s.errs("sign", "no minus", "dL/dvar") else dvar)
        dmu = s.step("dL/dmu", -sum(s.r(dn / sd) for dn in dns) + s.r(dvar * -2 * sum(ds) / n))
        for i in batch:
            key = f"dL/dx{i}"
            terms = [s.r(dns[i] / sd), s.r(dvar * s.r(2 * ds[i] / n)), s.r(dmu / n)]
            if s.errs("missing term", "not through the mean", key):
                terms = terms[:2]
            if s.errs("missing term", "the direct path alone", key):
                terms = terms[:1]
            s.step(key, sum(terms), "answer")

    return loss, solve, None


EXERCISES = network, circuit, recurrent, softmax, batch_norm


class Sheet:
    """One student's go at one exercise."""

    def __init__(self, exercise, seed, **habits):
        self.rng = random.Random(f"{exercise.__name__}{seed}")
        self.y, self.solve, self.lr = exercise(self.rng)
        self.student = Student(self.rng.random(), 2 + seed % 3, **habits)
        self.solve(self.student)

    def work(self, slips=(), **habits):
        student = self.student.like(slips, **habits)
        self.solve(student)
        return student

    def mark(self, slips=()):
        return ag.check_work(self.y, self.work(slips).claims, lr=self.lr)

    def shows_at(self, slip, others=()):
        """The first figure that the slip changes, if by 3 or more in the last place from what
        every way of rounding gives."""
        wrong, right = self.work([slip, *others]).figures, self.work([None, *others]).figures
        key = next((key for key in wrong if wrong[key] != right[key]), None)
        ways = "every product", "each step", "only on paper"
        rights = [self.work([None, *others], rounds=way).figures.get(key) for way in ways]
        if key and min(abs(wrong[key] - x) for x in rights) > 2.5 * 10**-self.student.places:
            return key
        return None

    def a_slip(self):
        """Each sort of slip is as likely as any other, however many places it has."""
        chances = self.student.chances
        how = self.rng.choice(sorted({how for _, how, _ in chances}))
        return self.rng.choice([chance for chance in chances if chance[1] == how])

    def wrong_steps(self, slips):
        """The figures that may be blamed: a slip's own, or if that is not written, any it moved."""
        if all(key in self.student.claims for _, _, key in slips):
            return {key for _, _, key in slips}
        wrong = self.work(slips).figures
        without = [self.work({None, *slips} - {slip}).figures for slip in slips]
        without.append(self.work([None]).figures)
        return {key for key in wrong if any(wrong[key] != other[key] for other in without)}


def correct(sheet):
    return {"passed": sheet.mark().ok}


def one_slip(sheet):
    slip = sheet.a_slip()
    if (key := sheet.shows_at(slip)) is None:
        return {}
    report = sheet.mark([slip])
    named = {row.key: row.mistake for row in report.slips}
    mistake = named.get(key, next(iter(named.values()), None))
    return {
        "passed": report.ok,
        "named": mistake == slip[0],
        "misnamed": mistake not in (None, slip[0]),
        "blamed a correct step": not named.keys() <= sheet.wrong_steps([slip]),
    }


def a_habit(sheet):
    mistake, how, _ = sheet.a_slip()
    slips = [chance for chance in sheet.student.chances if chance[1] == how]
    if len(slips) < 2 or not sheet.shows_at(slips[0]):
        return {}
    report = sheet.mark(slips)
    names = {row.mistake for row in report.slips} - {None}
    return {
        "passed": report.ok,
        "named": names == {mistake},
        "blamed a correct step": not {row.key for row in report.slips} <= sheet.wrong_steps(slips),
    }


def two_slips(sheet):
    first, second = sheet.a_slip(), sheet.a_slip()
    keys = {sheet.shows_at(first, [second]), sheet.shows_at(second, [first])}
    if len(keys) < 2 or keys != {first[2], second[2]}:
        return {}
    found = {row.key for row in sheet.mark([first, second]).slips}
    return {"both found": keys <= found, "blamed a correct step": not found <= keys}


def tally(trial, count, **habits):
    counts = Counter()
    for exercise in EXERCISES:
        for seed in range(count):
            outcome = trial(Sheet(exercise, seed, **habits))
            counts.update(["sheets"] * bool(outcome) + [what for what in outcome if outcome[what]])
    return counts


if __name__ == "__main__":
    for writes in "all", "no local derivatives", "half", "answers":
        for trial in correct, one_slip, a_habit, two_slips:
            counts = tally(trial, int(sys.argv[1]), writes=writes)
            print(f"{writes}: {trial.__name__}", dict(counts), flush=True)
