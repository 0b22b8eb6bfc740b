"""Trying a new machine on a few clips, against answers that any right set-up gives."""
