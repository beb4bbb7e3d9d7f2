"""A command as a child process: its output, its reads and its progress, seen from outside."""
