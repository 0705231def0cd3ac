"""Controllers that stand, step, walk and trot. `control/supervisor.py` chooses among them."""
