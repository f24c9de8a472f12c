"""Solvers for linear predictors."""
