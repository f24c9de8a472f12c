"""The simplest methods: the prior, and reductions to logistic regression."""
