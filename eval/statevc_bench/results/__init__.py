"""A run's saved files: writing, reading and joining them."""
