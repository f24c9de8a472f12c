"""Upgrades of what earlier releases stored. Each turns plain values into those of today."""
