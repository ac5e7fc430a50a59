"""Training a grader on named features, such as length, weight and defect area."""
