"""What makes a prediction trustworthy: checks, intervals, limits and validation figures."""
