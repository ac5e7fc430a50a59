"""Grades fruit from its outside: by a table of rules or a trained model, into a lane."""

REJECT = "reject"  # the lane of a fruit that earns no grade
