"""A run within the training process: what a Tracker and the callbacks are made of."""
