"""Writing files atomically and without pickle, and never over the wrong one."""
