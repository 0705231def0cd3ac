"""One self-contained HTML page: findings that lead into a 3D view, plots, and the steps."""
