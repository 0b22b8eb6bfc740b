"""Reading and checking what users give, and writing their files."""
