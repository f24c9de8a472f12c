"""The LRML paper's tables, figures and claims, and the leaderboard's page."""
