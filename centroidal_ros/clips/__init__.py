"""Motion clips against physics: the residuals, the audit that reads them, and the repair."""
