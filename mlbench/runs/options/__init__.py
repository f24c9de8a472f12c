"""What an experiment is made of, whether flags, a YAML file or Python describe it."""
