"""Grades fruit from its outside: by a table of rules or a trained model, into a lane."""
