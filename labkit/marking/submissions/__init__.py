"""Whose file is this? Archives, course platforms and rosters.

``batch.read_batch`` reads the ``uploads``, groups them into ``students`` with the help of the
``platforms``' names for them, and has ``matching`` find each on the ``roster``.
``choosing.choose`` then says which files to mark, and as which notebook.
"""
