"""Turns preprocessing steps and trained models into model files."""
