"""The release. It has a file of its own, so that any layer can import it."""

__version__ = "0.2.0"
