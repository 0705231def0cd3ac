"""Controllers that stand, step, walk, trot and perform clips. `supervisor.py` chooses one."""
