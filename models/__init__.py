"""The PyTorch library."""
