"""Smoothers and checks of a stream's timing. Nothing here knows of bodies."""
