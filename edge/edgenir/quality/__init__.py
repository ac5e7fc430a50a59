"""Is the instrument still right? Check samples, the noise test, and what a failure stops."""
