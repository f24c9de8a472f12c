"""Notes on what a command was asked to do."""
