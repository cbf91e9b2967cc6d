"""The `mnorm` application."""
