"""The regression gate: new runs against a baseline's."""
