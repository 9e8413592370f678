"""`mark_class`: answers as they really arrive, and what a teacher gets back."""

import base64
import csv
import functools
import json
import re

import pandas as pd
import pytest

import autograd as ag
from autograd import examples

STUDENTS = ["007", "José Muñoz", "ada_l", "Zoë"]
ASK = ["a20", "L", "δ20", "dL/dw1_10", "w1_10+"]


@functools.cache
def sheet_of(student):
    exercise = examples.exercise(student)
    return ag.worksheet(exercise.loss, exercise.lr, ask=ASK, student=student)


def answers_of(student):
    """Right, to four figures, except that Zoë's gradient has the wrong sign."""
    answers = {key: f"{x:.4g}" for key, x in sheet_of(student).key.items()}
    return answers | ({ASK[3]: f"{-float(answers[ASK[3]])}"} if student == "Zoë" else {})


def mark(answers, students=STUDENTS):
    return ag.mark_class({student: sheet_of(student) for student in students}, answers)


def line_of(student, **changes):
    """The format, written again from its description in the docs."""
    found = {"sheet": sheet_of(student).identity, "name": student, "hints": [0] * 5}
    found |= {"answers": list(answers_of(student).values())} | changes
    encoded = base64.b64encode(json.dumps(found).encode())
    checksum = functools.reduce(lambda total, byte: (total * 31 + byte) % 1_000_000_007, encoded)
    return f"autograd-answers:1:{encoded.decode()}:{checksum}:"


@functools.cache
def clean_scores():
    return {student: sheet_of(student).check(answers_of(student)).score for student in STUDENTS}


def rows():
    return [["student", *ASK], *([s, *answers_of(s).values()] for s in STUDENTS)]


def written(folder, table, encoding="utf-8", **options):
    with open(folder / "answers.csv", "w", newline="", encoding=encoding) as file:
        csv.writer(file, **options).writerows(table)
    return folder / "answers.csv"


def test_a_clean_table(tmp_path):
    marks = mark(written(tmp_path, rows()))
    assert marks.scores == clean_scores() and not marks.problems
    assert marks.scores["007"] == 1 > marks.scores["Zoë"]
    assert marks.mistakes == {"sign": 1} and marks.reports["Zoë"].slips[0].key == "dL/dw1_10"
    assert "sign: 1 student, most often at dL/dw1_10 (1)" in repr(marks)


def untidy():
    head, *body = rows()
    head = ["Time", *(f" {x.upper()} " for x in head[:-1]), "new w1_10", "Comment"]
    body = [["9:00", f" {row[0].upper()} ", *row[1:], 'a, b; "c"\nd'] for row in body]
    return [["Sheet 3"], [], head, *body[:2], [""] * 8, *body[2:], [], []]


def commas():
    return [[cell.replace(".", ",") for cell in row] for row in rows()]


def latin():
    return [[cell.replace("δ", "delta") for cell in row] for row in commas()]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (untidy, {}),
        (untidy, {"delimiter": "\t", "encoding": "utf-16"}),
        (commas, {"delimiter": ";", "encoding": "utf-8-sig"}),
        (commas, {"lineterminator": "\r"}),
        (latin, {"delimiter": ";", "encoding": "cp1252"}),
        (latin, {"delimiter": ";", "encoding": "mac_roman"}),
    ],
)
def test_a_table_as_people_save_it(table, options, tmp_path):
    marks = mark(written(tmp_path, table(), **options))
    assert marks.scores == clean_scores() and not marks.problems


def test_a_spreadsheet_and_a_dataframe(tmp_path):
    head, *body = rows()
    frame = pd.DataFrame(body, columns=head).astype(dict.fromkeys(ASK, float))
    frame["student"] = [7, *STUDENTS[1:]]  # as a spreadsheet turns 007
    with pd.ExcelWriter(tmp_path / "answers.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="first")
        frame.to_excel(book, sheet_name="second", startrow=2)
    for answers in tmp_path / "answers.xlsx", frame, frame.set_index("student"):
        marks = mark(answers)
        assert marks.scores == clean_scores() and not marks.problems


def test_pasted_lines(tmp_path):
    lines = [re.sub("(.{60})", "\\1\n", line_of(s, hints=[0, 1, 2, 0, 0])) for s in STUDENTS]
    marks = mark(written(tmp_path, [["Name", "Paste here"], *zip(STUDENTS, lines)]))
    assert marks.scores == clean_scores() and not marks.problems
    assert marks.hints["007"] == {"L": "rule", "δ20": "answer"}


@pytest.mark.parametrize(
    ("change", "problem", "unmarked"),
    [
        (lambda t: t.pop(1), "007: nothing was handed in", ["007"]),
        (lambda t: t.append(["Eve", *t[1][1:]]), "unknown student 'Eve'", []),
        (lambda t: t.append(["7", *t[1][1:]]), "unknown student '7'", []),
        (lambda t: t.append(["", *t[1][1:]]), "row 6 names no student", []),
        (lambda t: t.append(t[1]), "more than once, in row 2 and row 6", []),
        (lambda t: t.append(["007", *t[2][1:]]), "differ, so none is marked", ["007"]),
        (lambda t: t[1].append("5"), "007: row 2 has more cells", ["007"]),
    ],
)
def test_one_problem_leaves_the_rest_marked(change, problem, unmarked, tmp_path):
    change(table := rows())
    marks = mark(written(tmp_path, table))
    assert len(marks.problems) == 1 and problem in marks.problems[0]
    assert marks.scores == {s: x for s, x in clean_scores().items() if s not in unmarked}


def test_an_unreadable_cell_and_a_missing_column(tmp_path):
    table = [row[:-1] for row in rows()]
    table[1][2] = "see my notes"
    marks = mark(written(tmp_path, table))
    assert marks.scores["007"] == 3 / 5
    assert "007: L is unreadable" in marks.problems[0] and "w1_10+" in marks.problems[1]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([["student", "Q1"], ["007", "1"]], "no heading is a question"),
        ([["student", "L"], ["Eve", "1"]], "names any of the students"),
        ([["student", "L", "l"], ["007", "1", "2"]], "two columns"),
        ([["from", "to", "L"], ["007", "Zoë", "1"]], "several columns"),
        ([], "no pasted lines"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(table, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        mark(written(tmp_path, table))


def folder_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-16" if "Zo" in name else "utf-8")
    return folder


def handed_in():
    return {
        "007_4711_assignsubmission_file_/answers.txt": line_of("007"),
        "munozjose_12_34_answers.txt": line_of("José Muñoz"),
        "ada_l_99_/onlinetext.html": f"<p>{line_of('ada_l')}</p>",
        "answers-Zoë (1).txt": line_of("Zoë"),
        ".DS_Store": "",
    }


def test_a_folder_as_a_course_site_unpacks_it(tmp_path):
    marks = mark(folder_of(tmp_path, handed_in()))
    assert marks.scores == clean_scores() and not marks.problems


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (lambda: line_of("007")[:-20], "damaged"),
        (lambda: line_of("007").replace("eyJ", "eyK"), "damaged"),
        (lambda: line_of("007", answers=[["0.5"]] * 5), "damaged"),
        (lambda: line_of("007", answers=[]), "damaged"),
        (lambda: line_of("007") + " " * 1_000_000, "1 MB"),
        (lambda: "my answers are on paper", "no handed-in answers"),
        (lambda: line_of("Zoë"), "another student's sheet, that of Zoë"),
        (lambda: line_of("007", sheet="0123"), "not one of these"),
    ],
)
def test_a_bad_file_is_its_senders_problem_alone(text, problem, tmp_path):
    files = handed_in() | {"007_4711_assignsubmission_file_/answers.txt": text()}
    marks = mark(folder_of(tmp_path, files))
    assert len(marks.problems) == 1 and re.match(f"007: .*{problem}", marks.problems[0])
    assert marks.scores == {s: x for s, x in clean_scores().items() if s != "007"}


def test_no_file_can_raise_its_own_mark(tmp_path):
    forged = line_of("007", answers=["9"] * 5, score=1, figures=1, key={"L": 9})
    assert mark(folder_of(tmp_path, {"a.txt": forged}), ["007"]).scores == {"007": 0}


def test_a_students_text_stays_text(tmp_path):
    students = ["=cmd|'/c calc'!A1", "../../<b>up</b>", "../../<B>Up</b>?", "007", "absent"]
    cells = [[s, "<script>1</script>", "@SUM(1)", "", "", ""] for s in students[:-1]]
    mark(pd.DataFrame(cells, columns=["student", *ASK]), students).save(tmp_path / "out")
    with open(tmp_path / "out/gradebook.csv", newline="", encoding="utf-8-sig") as file:
        book = list(csv.DictReader(file))
    assert [row["student"] for row in book] == ["'" + students[0], *students[1:]]
    assert [row["score"] for row in book] == ["0.0000"] * 4 + [""]
    assert not any(cell.startswith(tuple("=+-@")) for row in book for cell in row.values())
    pages = {row["feedback"] for row in book[:-1]} | {"summary.html"}
    assert {path.name for path in tmp_path.rglob("*.html")} == pages
    assert len({page.lower() for page in pages}) == 5
    for page in pages:
        assert not re.search("<script|<b>up", (tmp_path / "out" / page).read_text("utf-8"), re.I)


def type_into(tab, selector, text, index=0):
    tab.click(selector, index)
    for character in text:
        tab.press(character)


def settled(tab, selector, expression):
    """The page unpacks its scheme in the background, so ask until the answer is there."""
    found = (tab.each(selector, expression) for _ in range(200))
    return next(values for values in found if any(values))


def show(tab, sheet, **options):
    sheet.save(tab.folder / "sheet.html")
    tab.open(options.get("before", "") + (tab.folder / "sheet.html").read_text("utf-8"))


def test_what_is_typed_is_kept_handed_in_and_erased(tab):
    exercise = examples.exercise(f"kept in {type(tab).__name__}")
    sheet, other = (ag.worksheet(exercise.loss, exercise.lr, ask=ASK, title=t) for t in "AB")
    first = f"{sheet.key['a20']:.4f}"
    show(tab, sheet)
    type_into(tab, "td input", first)
    tab.click("td input", 1)
    tab.click("td button", 1)
    tab.click(".copy")
    assert tab.each(".status") == ["Type your name first."]
    type_into(tab, ".name", "ada")
    show(tab, other)
    assert tab.each("input", "e.value") == [""] * 6
    show(tab, sheet)
    assert tab.each("input", "e.value") == [first, "", "", "", "", "ada"]
    assert settled(tab, ".mark", "e.innerText")[0] == "✓ right"
    assert [bool(hint) for hint in tab.each(".hint")] == [False, True, False, False, False]
    assert tab.each(".unstored", "e.hidden") == [True]

    tab.click(".copy")
    table = pd.DataFrame({"student": ["Ada"], "line": tab.each("textarea", "e.value")})
    marks = ag.mark_class({"Ada": sheet}, table)
    assert (marks.scores, marks.hints) == ({"Ada": 0.2}, {"Ada": {"L": "rule"}})

    tab.click(".clear")
    assert tab.each("input", "e.value")[0] == first  # it asks first
    tab.click(".clear")
    show(tab, sheet)
    assert tab.each("input", "e.value") == [""] * 6


def test_with_no_storage_the_page_says_so_and_still_hands_in(tab):
    forbid = "Object.defineProperty(window, 'localStorage', {get() { throw new Error() }})"
    show(tab, sheet_of("007"), before=f"<script>{forbid}</script>")
    assert tab.each(".unstored", "e.hidden") == [False]
    type_into(tab, "td input", answers_of("007")["a20"])
    tab.click(".copy")
    table = pd.DataFrame({"student": ["007"], "line": tab.each("textarea", "e.value")})
    assert mark(table, ["007"]).scores == {"007": 0.2}


def test_an_exam_is_downloaded_and_marked(browser, tmp_path):
    exercise = examples.exercise("Zoë")
    sheet = ag.worksheet(exercise.loss, exercise.lr, ask=ASK, student="Zoë", exam=True)
    sheet.save(tmp_path / "exam.html")
    page = browser.new_page()
    page.goto((tmp_path / "exam.html").as_uri())
    for box, answer in zip(page.locator("td input").all(), answers_of("Zoë").values()):
        box.fill(answer.replace("-", "−"))
    page.goto("about:blank")
    page.go_back()
    with page.expect_download() as download:
        page.click(".download")
    download.value.save_as(tmp_path / "in" / download.value.suggested_filename)
    marks = ag.mark_class({"Zoë": sheet}, tmp_path / "in")
    assert marks.scores == {"Zoë": clean_scores()["Zoë"]} and not marks.problems
