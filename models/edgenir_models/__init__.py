"""Trains models at the desk."""
