"""The `edgenir` command: one module for each subcommand."""
