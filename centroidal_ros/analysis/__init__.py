"""Whole-recording runs, the clip audit and reports."""
