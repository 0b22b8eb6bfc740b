"""Finding, fetching and opening checkpoints."""
