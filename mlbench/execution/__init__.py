"""Getting a grid of tasks done: resuming, isolating, and spreading over cores and machines."""
