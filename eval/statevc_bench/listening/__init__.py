"""The listening test: make it from a run, serve it, and read its ratings back."""
