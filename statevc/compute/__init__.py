"""Devices, precision, batches and threads: how networks run, whatever they compute."""
