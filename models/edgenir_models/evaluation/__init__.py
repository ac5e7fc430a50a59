"""How good a method or a model is: splits, figures, comparisons and validation."""
