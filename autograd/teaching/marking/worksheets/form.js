// The listeners are the document's, so they serve every sheet that a notebook shows.
(() => {
  async function unpack(sheet) {
    const bytes = Uint8Array.from(atob(sheet.dataset.scheme), (c) => c.charCodeAt());
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return (sheet.scheme = await new Response(stream).json());
  }
  for (const sheet of document.querySelectorAll(".autograd-worksheet[data-scheme]")) sheet.scheme ?? unpack(sheet);
  if (document.body.hasWorksheets) return;
  document.body.hasWorksheets = true;

  const numberOf = (cell) => cell.closest("tr").dataset.question;

  function describe({ verdict, reason, followsFrom, culprit }, { NOTES, names, asked }) {
    const note = NOTES[reason] ?? "";
    if (followsFrom.length) return `↳ follows from ${followsFrom.map((q) => asked[q]).join(", ")}. ${note}`;
    if (verdict !== "wrong") return { right: "✓ right", close: "✓ within rounding", blank: "" }[verdict] ?? note;
    if (!culprit) return `✗ not yet. ${note}`;
    const about = [...culprit.about];
    return `✗ A slip (${culprit.mistake}): ${culprit.words.replaceAll("%s", () => names[about.shift()])}.`;
  }

  async function mark(sheet) {
    if (!sheet.dataset.scheme) return;
    const scheme = sheet.scheme ?? (await unpack(sheet)), boxes = [];
    for (const box of sheet.querySelectorAll("input")) boxes[numberOf(box)] = box;
    const { marks, slips, remark } = autogradMarker(scheme, boxes.map((box) => box.value.trim()));
    marks.forEach((mark, q) => {
      const { dataset } = boxes[q].parentElement;
      dataset.verdict = mark.verdict;
      dataset.mistake = mark.culprit?.mistake ?? "";
      dataset.state = q === slips[0] ? "first slip" : slips.includes(q) ? "slip" : mark.verdict !== "wrong" && mark.hasCredit ? "passed" : "";
      boxes[q].ariaInvalid = ["wrong", "unreadable"].includes(mark.verdict);
      boxes[q].nextElementSibling.innerHTML = describe(mark, scheme).trim();
    });
    const score = marks.filter((mark) => mark.hasCredit).length;
    sheet.querySelector(".score").textContent = `${score} of ${marks.length} marks. ${remark}`.trim();
  }

  function listen(type, tag, answer) {
    document.addEventListener(type, (event) => {
      const [target] = event.composedPath();
      const sheet = target.matches?.(tag) && target.closest(".autograd-worksheet");
      if (sheet) answer(target, target.parentElement.dataset, sheet, event);
    }, true);
  }

  listen("input", "input", (box, cell) => {
    cell.typed = box.value; // for the printout
    cell.state = box.nextElementSibling.textContent = "";
  });
  listen("focusout", "input", (box, cell, sheet) => mark(sheet));
  listen("keydown", "input", (box, cell, sheet, event) => {
    if (event.key !== "Enter" || event.shiftKey || event.ctrlKey || event.metaKey) return;
    event.stopPropagation(); // a notebook would edit the cell
    const boxes = [...sheet.querySelectorAll("input")];
    mark(sheet);
    boxes[boxes.indexOf(box) + 1]?.focus();
  });
  listen("click", "button", async (button, cell, sheet) => {
    const { hints } = sheet.scheme ?? (await unpack(sheet));
    cell.hints = cell.hints ? 2 : 1;
    button.nextElementSibling.innerHTML = hints[numberOf(button)].slice(0, cell.hints).join(" = ");
    button.textContent = "Show the answer";
    button.hidden = cell.hints > 1;
  });
})();
