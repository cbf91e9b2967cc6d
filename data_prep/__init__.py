"""Sources to prepared data sets, and reading them back."""
