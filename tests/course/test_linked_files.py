"""A release has exactly the pictures and data files that its kept cells refer to."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from labkit.course import student_copy
from labkit.course.release import release, stale, start

HIDDEN = "\n### BEGIN SOLUTION\n{}\n### END SOLUTION"


def write(course, cells, files=(), name="lab"):
    for file in files:
        (course / "solved" / file).parent.mkdir(parents=True, exist_ok=True)
        (course / "solved" / file).write_bytes(file.encode())
    nbformat.write(new_notebook(cells=cells), course / f"solved/{name}.ipynb")


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".ipynb")
    return {path.relative_to(folder).as_posix() for path in paths}


@pytest.mark.parametrize(
    ("kept", "shown"),
    [
        ("data.png", "![](attachment:data.png) a.png"),
        ("a.png.png", '<img src="attachment:a.png.png">'),
        ("my a.png", '![x](attachment:my%20a.png "A title")'),
        ("my a.png", "![x](<attachment:my a.png>)"),
        ("a.png (1).png", "![x](attachment:a.png (1).png)"),
        ("é.png", "![x][1]\n\n[1]: attachment:%C3%A9.png"),
    ],
)
def test_an_attachment_stays_only_if_the_kept_text_shows_it(kept, shown):
    cell = new_markdown_cell(shown + HIDDEN.format("![](attachment:a.png)"))
    cell.attachments = dict.fromkeys([kept, "a.png"], {"image/png": "AAAA"})
    assert list(student_copy(new_notebook(cells=[cell])).cells[0].attachments) == [kept]


def test_linked_and_read_files_go_out_and_no_others(tmp_path):
    text = "![](img/a%20b.png) [table](./table.csv#top) [web](https://a.org/x) [next](two.ipynb)"
    code = "np.load('x.npy'); open('notes.txt'); load('model.pt'); open('log.txt', 'w')"
    public = {"img/a b.png", "table.csv", "x.npy", "notes.txt"}
    secret = ["answer.png", "key.csv", "model.pt", "log.txt", "unused.csv"]
    cells = [
        new_markdown_cell(text + HIDDEN.format("![](answer.png)")),
        new_code_cell(code + HIDDEN.format("np.loadtxt('key.csv')")),
    ]
    write(tmp_path, cells, [*public, *secret])
    write(tmp_path, [new_code_cell(HIDDEN.format("save(net, 'model.pt')"))], name="two")
    release(tmp_path)
    start(tmp_path / "mine", tmp_path / "student")
    assert files_in(tmp_path / "student") == files_in(tmp_path / "mine") == public
    assert (tmp_path / "mine/img/a b.png").read_bytes() == b"img/a b.png" and not stale(tmp_path)


def test_a_release_renews_and_withdraws_its_own_files_and_keeps_the_instructors(tmp_path):
    write(tmp_path, [new_markdown_cell("![](a.png) ![](b.png)")], ["a.png", "b.png"])
    release(tmp_path)
    (tmp_path / "student/mine.csv").write_text("mine")
    (tmp_path / "solved/a.png").write_text("new")
    write(tmp_path, [new_markdown_cell("![](a.png)")])
    release(tmp_path)
    assert files_in(tmp_path / "student") == {"a.png", "mine.csv"}
    assert (tmp_path / "student/a.png").read_text() == "new"

    write(tmp_path, [new_markdown_cell("[data](mine.csv)")], ["mine.csv"])
    with pytest.raises(FileExistsError, match="mine.csv: edited by hand"):
        release(tmp_path)
    assert (tmp_path / "student/mine.csv").read_text() == "mine"


def test_a_file_outside_the_notebooks_folder_is_refused(tmp_path):
    write(tmp_path, [new_markdown_cell("[key](../key.csv)")], ["../key.csv"])
    with pytest.raises(ValueError, match="students would not have .*key.csv"):
        release(tmp_path)
