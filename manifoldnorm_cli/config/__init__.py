"""From the command line, through Hydra, to checked settings."""
