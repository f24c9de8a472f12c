"""One run: splits, the search, decision rules and the saved model."""
