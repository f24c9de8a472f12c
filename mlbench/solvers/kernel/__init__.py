"""Kernels, and nearest neighbours."""
