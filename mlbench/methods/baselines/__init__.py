"""The prior, and the methods that reduce the labels to problems for a base learner."""
