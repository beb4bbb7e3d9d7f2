"""Jobs as users submit them: commands, and Slurm scripts."""
