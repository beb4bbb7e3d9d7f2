"""A run in progress: the clock, the guard and the outputs around the pure core."""
