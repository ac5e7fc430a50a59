"""Results and reports as text, for the command line, the records and HTML alike."""
