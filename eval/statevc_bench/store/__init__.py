"""A cache of intermediate results, under keys that hash what decided them."""
