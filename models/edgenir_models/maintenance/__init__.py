"""Keeping a deployed model right: bias adjustment and instrument transfer."""
