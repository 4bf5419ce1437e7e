"""Queues, draws and human labels. This package must not import `judging`."""
