"""The `traineta` command: a thin file for each subcommand."""
