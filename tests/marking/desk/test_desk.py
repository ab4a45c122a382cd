"""The desk's server. tests/browser/test_marking.py drives its page."""

import base64
import html
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from labkit.cli import main
from labkit.marking.desk.app import Desk
from labkit.marking.desk.piles import alias
from labkit.marking.desk.safe_html import markdown
from labkit.marking.grading import write
from labkit.marking.marks.class_store import Store
from labkit.marking.marks.ledger import Rubric

CAUSE, CURE = "the secret cause.", "for the secret cure."


class Marker:
    def __init__(self, name="me", out="out"):
        desk = Desk(Store(Path(out)), name, write)
        self.store, self.client, self.root = desk.store, desk.app.test_client(), f"/{desk.token}/"

    def get(self, path=""):
        return self.client.get(self.root + path).text

    def post(self, path, **form):
        return self.client.post(self.root + path, data=form, follow_redirects=True)

    def answer(self, who, task="question_2"):
        return f"answer/lab1/{task}/{alias(f'{who} ({who[0]}1)')}"

    def form(self, path, place=0):
        """The hidden fields of the answer's form (0) or the rubric's (1)."""
        form = self.get(path).split("<aside>")[1].split("</form>")[place]
        fields = re.findall(r'type="hidden" name="(seen|answer)" value="(\w*)"', form)
        return {key: [value for name, value in fields if name == key] for key in ("seen", "answer")}

    def mark(self, who, task="question_2", **form):
        path = self.answer(who, task)
        return self.post(path, **{"points": "", "comment": ""} | self.form(path) | form)

    def give_owner(self, who):
        fields = re.findall(r'name="(key|seen)" value="(.*?)"', self.get())
        return self.post("owner", who=who, **{name: html.unescape(value) for name, value in fields})

    def set_rubric(self, **form):
        return self.post(f"{self.answer('ana')}/rubric", **self.form(self.answer("ana"), 1), **form)

    def earned(self, task="question_2"):
        return [result.earned(task) for result in Store(self.store.out).results]


@pytest.fixture
def me(office):
    office.hand_in("ana"), office.hand_in("bo", "wild", ("A.", "B.")), office.enrol("ana", "bo")
    assert office.start() == 0
    return Marker()


def test_ticks_add_up_and_follow_the_rubric_but_an_override_does_not(me):
    me.mark("ana", line=[CAUSE, CURE]), me.mark("bo", line=[CAUSE], points="2,5")
    assert me.earned() == [3, 2.5]
    me.set_rubric(line=[CAUSE, CURE, "Rude."], worth=["0.5", "2", "-1"])
    assert me.earned() == [2.5, 2.5]
    me.mark("bo", line=[CAUSE, "Rude."])
    assert me.earned() == [2.5, 0]
    refused = me.mark("bo", points="4")
    assert (refused.status_code, "from 0 to 3" in refused.text, me.earned()) == (
        400,
        True,
        [2.5, 0],
    )
    for expected in ([2.5, 2.5], [3, 2.5], [3, None], [None, None]):
        Marker().post("undo")  # a new process each time
        assert me.earned() == expected
    assert "nothing to undo" in me.post("undo").text


def test_a_second_tab_cannot_overwrite_what_it_has_not_seen(me):
    stale = me.form(me.answer("ana"))
    Marker("you").mark("ana", points="1")
    assert me.post(me.answer("ana"), points="2", comment="My words", **stale).status_code == 409
    assert me.earned() == [1, None] and "My words" in me.get(me.answer("ana"))


def test_markers_copies_merge_and_a_disagreement_is_shown_until_one_is_chosen(me, office):
    you = Marker("you", shutil.copytree("out", "copy"))
    office.adjust("bo,question_1,1", path="copy/adjust.csv")
    you.post("write"), you.mark("ana", line=[CURE], comment="Yours."), you.mark("bo", set="0")
    me.mark("ana", line=[CAUSE])
    assert (me.store.merge(Path("copy")), me.store.merge(Path("copy"))) == (3, 0)
    assert "me and you disagree" in me.post("write").text
    assert (me.earned(), me.earned("question_1")) == ([None, 0], [None, 1])
    me.mark("ana", use=me.form(me.answer("ana"))["seen"][1])
    assert me.earned() == [2, 0]
    record = me.get(f"students/{alias('ana (a1)')}")
    assert re.findall(r"\d\d:\d\d, (\w+):\s+<strong>(\d)", record) == [
        ("me", "1"),
        ("you", "2"),
        ("me", "2"),
    ]
    me.post("undo")
    assert me.earned() == [None, 0]


def test_a_line_that_two_markers_changed_is_in_dispute(me):
    you = Marker("you", shutil.copytree("out", "copy"))
    me.mark("ana", line=[CAUSE]), me.mark("bo", line=[CURE])
    me.set_rubric(line=[CAUSE], worth=["0.5"]), you.set_rubric(line=[CAUSE], worth=["0.25"])
    me.store.merge(Path("copy/record/marks.jsonl"))
    assert me.earned() == [None, 2]


def test_the_desk_and_a_sheet_share_one_record(me, office):
    office.adjust("ana,question_2,1"), office.grade()
    me.mark("ana", points="2")
    assert office.grade() == 0 and "row 2: this mark has since been changed" in office.printed
    assert me.earned() == [2, None]
    office.adjust("ana,question_2,3"), me.post("write")
    assert me.earned() == [None, None]


def test_a_lapsed_mark_is_shown_beside_the_new_answer(me, office):
    me.mark("ana", line=[CURE])
    office.hand_in("ana", answers=("First.", "Rewritten.")), office.grade()
    page = me.get(me.answer("ana"))
    assert all(text in page for text in ("Rewritten.", "Second.", "me gave 2", "0 of 2 marked"))
    assert me.earned() == [None, None]


def test_an_unmatched_file_is_given_its_owner_and_keeps_its_marks(me, office):
    (
        office.hand_in("mystery", answers=("C.", "D.")),
        office.enrol("ana", "bo", "cy", "di"),
        office.grade(),
    )
    path = f"answer/lab1/question_2/{alias('mystery (not on the roster)')}"
    me.post(path, points="3", comment="", **me.form(path))
    assert me.give_owner("zed").status_code == 400 and office.grade() == 0
    assert office.gradebook()["di"] == ""
    page = me.give_owner("c1").text
    assert "Whose files" not in page and "Owners that were given" in page and "--" not in page
    assert office.column("question_2")["cy"] == "3" and office.gradebook()["di"] == "0"


def test_names_are_hidden_and_nothing_is_served_without_the_token(me):
    assert "(a1)" not in me.get() + me.get(me.answer("ana")) + me.get(me.answer("ana", "variance"))
    me.post("names")
    assert "ana (a1)" in me.get(me.answer("ana"))
    for path in ("/", "/students", "/static/desk.js", "/wrong/", f"{me.root}picture/../class.json"):
        assert me.client.get(path).status_code == 404
    assert me.client.post("/write").status_code == 404


def test_an_answer_has_its_own_code_outputs_and_pictures(me, office):
    picture = base64.b64encode(b"picture").decode()
    notebook = json.loads((path := Path("in/ana.ipynb")).read_text("utf-8"))
    outputs = [{"text": ["\x1b[1m<printed>"]}, {"data": {"image/png": picture, "text/html": "<b>"}}]
    notebook["cells"].insert(-2, {"cell_type": "code", "source": "my_plot()", "outputs": outputs})
    notebook["cells"][-1]["source"] = [
        *notebook["cells"][-1]["source"],
        f"![](data:image/gif;base64,{picture})",
    ]
    path.write_text(json.dumps(notebook))
    office.grade()
    first, second = (me.get(me.answer("ana", f"question_{n}")) for n in (1, 2))
    assert "my_plot" in first and "&lt;printed&gt;" in first and "my_plot" not in second
    for page, kind in ((first, "image/png"), (second, "image/gif")):
        (address,) = re.findall(r'<img src="(.*?)"', page)
        with me.client.get(address) as reply:
            assert (reply.data, reply.mimetype) == (b"picture", kind)


@pytest.mark.parametrize(
    "text",
    [
        "<script>1</script> <b onclick=x>2</b> <style>*{}</style>",
        "[a](http://example.invalid) ![b](http://example.invalid/b.png) <http://example.invalid>",
        "[a]\n\n[a]: http://example.invalid",
        r"$\text{<script>1</script>}$ $\href{http://example.invalid}{x}$ $\style{color:red}{x}$",
        r"$\class{notice}{x} \color{red}{y} \text{&#x3c;b&#x3e;}$ $\frac{<b>$",
        '$$x$$ (label")\n\n\\begin{align}<b>\\end{align}',
    ],
)
def test_what_a_student_writes_stays_text(text):
    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag in ("p", "em", "code", "span", "div") or re.fullmatch("math|m[a-z]+", tag)
            for name, value in attributes:
                assert name not in ("href", "src", "style", "id", "onclick")
                assert name != "class" or value.startswith("math")

    Tags().feed(markdown(text))


def test_markdown_and_maths_are_rendered():
    page = markdown(r"$$\begin{aligned} \mathbb E &= b \\ c &= d \end{aligned}$$")
    assert page.count("<mtr>") == 2 and "𝔼" in page and "&amp;" not in page
    page = markdown("**So** $\\frac{a}{b} < 1$\n\n| a |\n|---|\n| 1 |\n\n$$\n\\sigma^2\n$$")
    assert all(
        part in page for part in ("<strong>", "<mfrac>", "&lt;</mo>", "<table>", "<mi>σ</mi>")
    )


def test_a_mark_scheme_becomes_tick_boxes_and_guidance():
    text = "- 1 point: the  cause,\n  and more.\n* 0.5 marks for style\n"
    text += "- -1 point: rude\n- 2 sets count."
    rubric = Rubric(text, [])
    assert rubric.lines == {"the cause, and more.": 1, "for style": 0.5, "rude": -1}
    assert rubric.guidance == "- 2 sets count.\n"


def test_a_bar_in_a_formula_does_not_cut_a_table_short():
    page = markdown("| a | b |\n|---|---|\n| $p(x|z) \\|y\\|$ | kept |\n| $5 | $6 |")
    assert all(part in page for part in ("<mi>z</mi>", "‖", "<td>kept</td>", "<td>$6</td>"))


def test_a_version_with_no_time_is_read_before_the_old_mark_can_stand(office):
    office.hand_in("ana/lab"), office.enrol("ana"), office.start("--student", "ana")
    me = Marker()
    me.mark("ana", set="1"), me.mark("ana", "question_1", set="1")
    office.hand_in("ana/blank", answers=()), office.grade()
    assert office.gradebook()["ana"] == "4"
    office.hand_in("ana/again", answers=("First.", "Brief")), office.grade()
    assert office.gradebook()["ana"] == ""
    assert all(text in me.get(me.answer("ana")) for text in ("Brief", "Second.", "me gave 1"))
    me.mark("ana", set="3"), me.post("write")
    assert office.gradebook()["ana"] == "6" and "has changed" not in office.page("grades.csv")


def test_an_owner_corrected_in_a_copy_moves_the_mark_once_it_is_merged(me, office):
    office.hand_in("mystery"), office.enrol("ana", "bo", "cy", "di"), office.grade()
    me.give_owner("c1"), me.mark("cy", "total", points="5"), me.post("write")
    assert (office.gradebook()["cy"], office.gradebook()["di"]) == ("5", "0")
    you = Marker("you", shutil.copytree("out", "copy"))
    Path("in").rename("away")
    assert "needs the submissions" in you.give_owner("d1").text
    assert you.post("write").status_code == 400
    Path("away").rename("in")
    me.store.merge(Path("copy")), me.post("write")
    assert (office.gradebook()["cy"], office.column("file")["di"]) == ("", "in/mystery.ipynb")


def test_no_outdated_gradebook_is_left_to_import(me, office, monkeypatch):
    def serve(server):
        Marker().mark("ana", "deduction", points="2", comment="Late")
        assert not Path("out/gradebook.csv").exists()
        server.server_close()

    me.mark("ana", set="3"), me.mark("ana", "question_1", set="1"), me.post("write")
    assert office.gradebook()["ana"] == "6"
    monkeypatch.setattr("werkzeug.serving.BaseWSGIServer.serve_forever", serve)
    assert main(["mark", "out", "--no-browser"]) == 0 and office.gradebook()["ana"] == "4"
    Path("out/gradebook.csv").write_text("edited")
    me.mark("bo", set="1")
    assert office.page("gradebook.csv") == "edited"


@pytest.mark.parametrize("source", ["a copy", "a sheet"])
def test_an_outdated_gradebook_goes_even_if_no_new_one_can_be_written(me, office, source):
    office.hand_in("mystery"), office.grade()
    if source == "a copy":
        Marker("you", shutil.copytree("out", "copy")).give_owner("nobody")
        me.store.merge(Path("copy"))
    else:
        office.adjust(f"{office.sheet('adjust.csv')[0]['student']},owner,,nobody")
    Path("in").rename("away")
    assert "needs the submissions" in me.post("write").text
    assert not Path("out/gradebook.csv").exists()


def test_a_comment_settles_no_dispute(me):
    you = Marker("you", shutil.copytree("out", "copy"))
    me.mark("bo", "variance", points="2"), you.mark("bo", "variance", points="1")
    me.store.merge(Path("copy"))
    assert me.mark("bo", "variance", comment="Hmm.").status_code == 400
    assert me.earned("variance") == [2, None]
    me.mark("bo", "variance", points="1.5", comment="Hmm.")
    assert me.earned("variance") == [2, 1.5]


def test_marking_the_piles_does_not_answer_whose_a_file_is(me, office):
    office.hand_in("b1/ana"), office.grade()
    for task in ("variance", "question_1", "question_2"):
        me.mark("ana", task, set="1")
    me.post("write")
    assert office.gradebook()["ana"] == ""
    assert "have 3 points so far" in me.get(me.answer("ana", "total"))
