"""Running students' notebooks: a ``Job`` goes in, and a mark for each TODO comes out.

In the marker's process, ``pool`` hands each job to a server, and ``judging`` makes marks of the
evidence that comes back. The ``server`` starts a worker for each notebook, and enforces limits.

The ``worker`` enters the ``sandbox``, and from then on is not trusted. There ``notebook_run`` has
the ``shell`` run the cells' ``statements``, and ``answers`` observes what they define.
"""
