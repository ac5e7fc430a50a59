"""Which wavelengths a model's answers rest on."""
