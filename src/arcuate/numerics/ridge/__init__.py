"""Nested cross-validated ridge regression. The solvers give the same answers, and `choice` takes the cheapest."""
