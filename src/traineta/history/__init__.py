"""What is kept of runs: their journals, and an index of those."""
