// A copy of figures.py, scheme.py and judging.py, which explain it. Change them together.
window.autogradMarker = (scheme, texts) => {
  const { abs, min, max, exp, floor } = Math;
  const { steps, questions, variants, ALL_DIGITS, ALL_PLACES } = scheme;
  const sum = (xs) => xs.reduce((total, x) => total + x, 0);
  const oddsOf = (suspects) => sum(suspects.map((suspect) => suspect.odds));

  function read(text, exact) {
    if (text.length > scheme.LONGEST_FIGURE) return;
    text = text.replace(RegExp(scheme.SCRIPTS, "g"), "^$&").normalize("NFKC").replace(/[−–]/g, "-");
    const halves = text.split("/");
    if (halves.length === 2) {
      const [above, below] = halves.map((half) => read(half, 0));
      text = (above?.value / below?.value).toExponential(ALL_DIGITS - 1);
    }
    const grouped = text.match(scheme.THOUSANDS) && read(text.replaceAll(",", ""), 0);
    if (abs(grouped?.value) < 30 * abs(exact)) return grouped;
    const [match, sign, whole, decimals, exponent = 0] = text.match(scheme.NUMBER) ?? [];
    const value = Number(`${sign}0${whole}.${decimals}e${exponent}`);
    if (!match || !isFinite(value)) return;
    const digits = (whole + decimals).replace(/^0+/, "").length;
    const places = decimals.length - exponent - max(0, digits - ALL_DIGITS);
    return { value, digits, lastPlace: 10 ** -max(-ALL_PLACES, min(places, ALL_PLACES)) };
  }

  const unitAt = (x) => 10 ** -(x && isFinite(x) ? min(scheme.digits - 1 - floor(Math.log10(abs(x)) + 1e-12), ALL_PLACES) : ALL_PLACES);
  const shorten = (nudge) => (x) => Math.sign(x) * floor(abs(x) / unitAt(x) + nudge + 1e-6) * unitAt(x);
  const roundingError = (x) => (abs((abs(x / unitAt(x)) % 1) - 0.5) < 0.5 - 1e-6 ? unitAt(x) : 0);
  const wins = (x, y) => (x === y ? 0.5 : +(x > y)), loses = (x, y) => wins(y, x);
  const functions = {
    power: Math.pow, absolute: abs, maximum: max, minimum: min,
    sigmoid: (x) => 1 / (1 + exp(-x)),
    softplus: (x) => max(x, 0) + Math.log1p(exp(-abs(x))),
    relu: (x) => max(x, 0), "relu′0": (x) => +(x > 0), "absolute′0": Math.sign,
    leaky_relu: (x, slope) => (x > 0 ? x : slope * x), "leaky_relu′0": (x, slope) => (x > 0 ? 1 : slope),
    "maximum′0": wins, "maximum′1": loses, "minimum′0": loses, "minimum′1": wins,
    rounded: shorten(0.5), "cut off": shorten(0),
  };

  function estimate(formula, known) {
    if (!Array.isArray(formula)) return [formula, 0, 0];
    const [name, ...rest] = formula;
    if (name === "step") return known[rest[0]];
    const parts = rest.map((part) => {
      const [x, allowance, doubt] = estimate(part, known);
      return [x, allowance, part[0] && part[0] !== "step" ? doubt + roundingError(x) : doubt];
    });
    if (name === "product") {
      return parts.reduce(([y, ...errors], [x, ...own]) => [y * x, ...errors.map((e, k) => abs(y) * own[k] + (abs(x) + own[k]) * e)], [1, 0, 0]);
    }
    const [xs, ...errors] = [0, 1, 2].map((k) => parts.map((part) => part[k]));
    if (name === "sum") return [abs(sum(xs)) < 1e-15 * sum(xs.map(abs)) ? 0 : sum(xs), ...errors.map(sum)];
    const f = functions[name] ?? Math[name], value = f(...xs);
    const gap = (i, shift) => abs(f(...xs.with(i, xs[i] + shift)) - value);
    return [value, ...errors.map((each) => sum(each.map((e, i) => max(0, ...[gap(i, e), gap(i, -e)].filter(isFinite)))))];
  }

  const figures = texts.map((text, q) => read(text, scheme.conventions[0][3][q]));
  const answered = [...texts.keys()].filter((q) => figures[q]);
  const written = new Map(answered.map((q) => [questions[q][0], q]));
  const unit = (q) => unitAt(figures[q].value);
  const isIdle = (q) => figures[q].value === questions[q][2];
  const isWithin = (q, target, limit) => abs(figures[q].value - target) <= limit * (1 + 1e-9) + 1e-11 * abs(figures[q].value);
  function isNear(q, target, limit) {
    const { value, lastPlace } = figures[q];
    return isWithin(q, target, min(limit, max(2 * min(unit(q), lastPlace), 0.099 * min(abs(value), abs(target)))));
  }
  function fit(q, [value, allowance, doubt]) {
    const width = 0.6 * unit(q) + 0.3 * allowance + 0.1 * doubt;
    return isWithin(q, value, unit(q) + doubt) ? exp(-(((figures[q].value - value) / width) ** 2) / 2) / width / 2.5 : 0;
  }
  const judgement = (verdict, more) => ({ verdict, followsFrom: [], suspects: [], unknown: Infinity, ...more });
  const culpritOf = ({ suspects, unknown }) =>
    suspects.find((first) => oddsOf(suspects.filter((s) => s.mistake === first.mistake)) > scheme.SURE * (unknown + oddsOf(suspects)));
  function shared(mark, other) {
    const found = mark.suspects.filter((s) => other.suspects.some((t) => t.habit === s.habit));
    return 10 * oddsOf(found) > oddsOf(mark.suspects) && found;
  }

  function working([remark, evidence, factors, exact, formulas]) {
    const known = [], expected = [];
    const asAnswer = (q, result) => result.map((x, k) => x * (k ? abs(factors[q]) : factors[q]));
    function redo(step, known, formula = formulas[step] ?? steps[step][0]) {
      const [value, allowance, doubt] = estimate(formula, known);
      const error = written.has(step) ? 0 : roundingError(value);
      return [value, allowance + error * steps[step][2], doubt + error];
    }
    for (const step of steps.keys()) {
      const q = written.get(step);
      known[step] = redo(step, known);
      if (q === undefined) continue;
      expected[q] = asAnswer(q, known[step]);
      known[step] = [figures[q].value / factors[q], 0, unit(q) / abs(factors[q])];
    }
    function isExact(q) {
      const { value } = figures[q], isCutOff = abs(value) < abs(exact[q]) && value * exact[q] >= 0;
      return isNear(q, exact[q], unit(q) * (isCutOff ? 0.999 : 0.5));
    }
    const isAllowed = (q) => isNear(q, expected[q][0], unit(q) + expected[q][1]);
    const unexplained = answered.filter((q) => !isExact(q) && !isWithin(q, expected[q][0], unit(q) + expected[q][2]));

    function search(q, most) {
      const last = questions[q][0], region = [last], habits = new Map(), trials = [], found = [];
      for (const step of region) {
        for (const i of steps[step][1]) {
          const isOpen = steps[i][0] !== known[i][0] || steps[i][2];
          if (region.length < most && isOpen && !written.has(i) && !region.includes(i)) region.push(i);
        }
        for (const variant of variants[step]) {
          const changes = habits.get(variant[2]) ?? new Map();
          habits.set(variant[2], changes.has(step) ? changes : changes.set(step, variant));
          if (variant[1] > scheme.LEAST_ODDS || region.indexOf(step) < scheme.NEARBY) trials.push(new Map([[step, variant]]));
        }
      }
      for (const changes of [...trials, ...[...habits.values()].filter((each) => each.size > 1)]) {
        const tried = [...known];
        for (const step of region.toSorted((a, b) => a - b)) {
          if (changes.has(step) || steps[step][1].some((i) => tried[i] !== known[i])) tried[step] = redo(step, tried, changes.get(step)?.[5]);
        }
        const result = asAnswer(q, tried[last]), [[step, [mistake, prior, habit, words, about]]] = changes;
        const odds = prior * fit(q, result) * (step === last ? 1 : scheme.ODDS_OF_EARLIER);
        const isDifferent = tried[last] !== known[last] && !(abs(result[0] - expected[q][0]) < unit(q) / 100);
        if (isDifferent && odds > 0) found.push({ odds, mistake, habit, words, about, result });
      }
      return [found.sort((a, b) => b.odds - a.odds), max(1, sum(region.map((step) => steps[step][2])))];
    }

    function judgeFigure(q, causes, mostSearched) {
      const { value: x, digits, lastPlace } = figures[q], [value] = expected[q], u = unit(q), idle = isIdle(q);
      const isRight = isWithin(q, exact[q], lastPlace / 2) && (x || !exact[q]);
      const passed = judgement(isRight ? "right" : "close", { hasCredit: true });
      function byRoute([value, allowance, doubt], most) {
        if (causes.length && isNear(q, exact[q], min(u + doubt, 2 * u)) && !idle) return passed;
        if (causes.length && isWithin(q, value, u + doubt)) return judgement("wrong", { followsFrom: causes, hasCredit: isNear(q, value, u + doubt) && !idle });
        return isNear(q, value, min(u + (idle ? allowance : doubt), most * u)) && passed;
      }
      const direct = isExact(q) ? passed : byRoute(expected[q], 2);
      if (direct) return direct;
      const oddsOfRight = isAllowed(q) ? scheme.ODDS_OF_RIGHT * fit(q, expected[q]) : 0;
      const [found, searched] = search(q, oddsOfRight ? scheme.NEARBY : mostSearched);
      const otherWay = found.map((way) => !way.mistake && byRoute(way.result, 1)).find(Boolean);
      const suspects = found.filter((suspect) => suspect.mistake);
      if (otherWay || oddsOfRight > oddsOf(suspects)) return otherWay || passed;
      const isShort = digits > 1 && lastPlace > 1.5 * u && !idle;
      if (isShort && [value, exact[q]].some((y) => isWithin(q, y, lastPlace / 2))) return judgement("wrong", { reason: "short" });
      const reason = idle && x ? "copy" : "";
      if (!unexplained.includes(q)) return judgement("wrong", { reason: reason || "working", suspects });
      return judgement("wrong", { reason, suspects, unknown: (scheme.ODDS_OF_UNKNOWN * searched) / (abs(x) + abs(value) + u) });
    }

    function judgements() {
      const marks = texts.map((text) => (text ? judgement("unreadable", { reason: "unreadable" }) : judgement("blank")));
      const causes = [], slips = [], isInexact = (q) => exact[q] !== figures[q].value;
      let isTrusted = true, firstUnworked = [];
      const unworked = [0, 1, 2].flatMap((part) => {
        const own = answered.filter((q) => questions[q][1] === part);
        isTrusted = !own.every(isIdle) || (isTrusted && own.every((q) => isExact(q) || isAllowed(q)));
        return isTrusted ? [] : own;
      });
      for (const [step, [, inputs]] of steps.entries()) {
        const q = written.get(step);
        causes[step] = [...new Set(inputs.flatMap((i) => causes[i]))].slice(-scheme.MOST_CAUSES);
        if (q === undefined) continue;
        if (unworked.includes(q) && unworked.some(isInexact)) {
          const reason = figures[q].value ? "copy" : "zero";
          marks[q] = isInexact(q) ? judgement("wrong", { reason, followsFrom: firstUnworked }) : judgement("right");
          if (isInexact(q) && !firstUnworked.length) firstUnworked = [q];
        } else marks[q] = judgeFigure(q, causes[step], slips.length > scheme.MANY_SLIPS ? scheme.NEARBY : scheme.FAR);
        const mark = marks[q];
        if (mark.verdict !== "wrong") continue;
        const earlier = slips.slice(-scheme.MOST_CAUSES).find((i) => shared(mark, marks[i]) && shared(marks[i], mark));
        if (earlier !== undefined) {
          const first = marks[earlier], chance = mark.unknown / oddsOf(shared(mark, first));
          first.suspects = shared(first, mark);
          first.unknown = min(first.unknown, chance * oddsOf(first.suspects));
          marks[q] = judgement("wrong", { followsFrom: [earlier], hasCredit: culpritOf(first) && !isIdle(q) });
        }
        if (!marks[q].followsFrom.length) slips.push(q);
        causes[step] = marks[q].followsFrom.length ? marks[q].followsFrom : [q];
      }
      return { marks: marks.map((mark) => ({ ...mark, culprit: culpritOf(mark) })), slips, remark };
    }
    return { unexplained, evidence, judgements };
  }

  return scheme.conventions.map(working).reduce((best, other) => {
    const removed = best.unexplained.filter((q) => !other.unexplained.includes(q));
    const first = min(...removed.map((q) => questions[q][0]));
    const witnesses = answered.filter((q) => questions[q][0] >= first && !isIdle(q));
    const addsNone = other.unexplained.every((q) => best.unexplained.includes(q));
    return removed.length && addsNone && witnesses.length >= other.evidence ? other : best;
  }).judgements();
};
