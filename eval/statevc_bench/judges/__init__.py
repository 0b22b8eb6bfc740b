"""Judges turn a batch of audio into one value each: a transcript or a speaker embedding."""
