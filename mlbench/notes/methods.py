"""Notes from a method's fit, and from a metric."""
