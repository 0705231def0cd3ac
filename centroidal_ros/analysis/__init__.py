"""Whole-recording runs, gait and reports."""
