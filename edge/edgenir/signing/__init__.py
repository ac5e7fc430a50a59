"""Signed models: the desk's key, the signature in a model file, and the keys a station trusts."""
