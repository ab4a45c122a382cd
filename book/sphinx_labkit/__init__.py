"""What the book adds to Jupyter Book: fresh outputs, a term edition, offline maths and search."""

from sphinx.application import Sphinx

from sphinx_labkit import api, editions, exam, folds, installing, maths, pictures, search, terms


def setup(app: Sphinx) -> None:
    """Connect the extension's parts to the build."""
    api.setup(app)
    editions.setup(app)
    exam.setup(app)
    folds.setup(app)
    installing.setup(app)
    maths.setup(app)
    pictures.setup(app)
    search.setup(app)
    terms.setup(app)
