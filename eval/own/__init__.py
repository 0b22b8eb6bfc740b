"""A class from a user's own file, as a method."""
