"""The default method: a weighted mean of linear and kernel models on many views of the spectrum."""
