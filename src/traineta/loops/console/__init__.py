"""What a training prints, as events. A pipe and a saved log differ only in having times."""
