"""Doing a run: plan its clips, make and judge those that the store lacks, and save the scores."""
