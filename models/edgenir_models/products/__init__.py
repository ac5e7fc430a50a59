"""Products as laboratories have them: joined models, calculated targets and clean data."""
