"""The benchmark harness: corpus, pairs, pipeline, judges, statistics and report."""
