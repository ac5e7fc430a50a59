"""Whatever yields a measurement: spectra, file readers and instrument drivers."""
