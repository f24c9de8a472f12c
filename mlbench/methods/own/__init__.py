"""The user's own estimators: finding them, and telling when their code has changed."""
