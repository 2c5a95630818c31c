"""Representation methods. `q2bench.methods.api` has all that a new one needs.

This module imports nothing, so that a suite can be planned without loading torch.
"""
