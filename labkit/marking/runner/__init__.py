"""Running a student's notebook. The modules, from the marker's process inwards:

- ``job``: what is sent to the other processes, and comes back with the marks.
- ``sandbox``: starts a server, inside bubblewrap if it can.
- ``server``: starts a worker for each notebook, and enforces its time and memory limits.
- ``worker``: the process in which a student's code runs.
- ``judging``: decides which cells to run, and in what order.
- ``shell``: runs a cell in IPython, one statement at a time.
- ``course_cells``: recognises the course's demonstration cells, which are skipped.
- ``answers``: finds the answers and judges them.
- ``doubts``: notes failures that the marking machine may have caused.
"""
