"""Neural networks: blocks, architectures, and one way to train and ship them."""
