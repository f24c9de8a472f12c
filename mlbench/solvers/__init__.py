"""Optimisers: arrays in, arrays out.

The docstrings share one notation. There are n rows, d features and L labels. X is n × d, dense or
CSR, and Y is n × L and boolean. A linear model scores XW + b, with W d × L. M = [W; b] stacks the
intercept below the weights, so it is (d + 1) × L.
"""
