"""Connectomes: a table or array for each subject, joined to a participants table."""
