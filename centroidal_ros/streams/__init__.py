"""Samples in the order of their stamps: gated, read at any stamp, and checked in pairs."""
