"""Runs that traineta was not part of, read from the logs that they write anyway."""
