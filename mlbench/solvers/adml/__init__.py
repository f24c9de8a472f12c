"""ADML's solver, which alternates between its synthesis half and its analysis half.

Samples are rows here. Label l has its positives Xₗ (nₗ × d), k atoms Dₗ (k × d), codes Sₗ (nₗ × k)
and an analysis dictionary Pₗ (k × d). The numbers of equations are the paper's.

Both dictionaries are combinations of the rows, and the updates need only their products with
rows. So neither is formed until the end, and a round costs little more on wide data.
"""
