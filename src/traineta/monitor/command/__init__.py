"""The command's processes: their start, signals, output and end."""
