"""Desk commands. Heavy libraries load only once one runs, so `--help` works on any install."""
