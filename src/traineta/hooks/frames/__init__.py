"""Reads the loops of the running program from its frames and its source. It calls none of it."""
