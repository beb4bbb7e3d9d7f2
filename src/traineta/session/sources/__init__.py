"""What a live run learns from elsewhere than its training: the history, Slurm and its process."""
