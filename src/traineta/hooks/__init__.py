"""Passive hooks in the libraries that an unchanged script uses. See docs/scripts.md."""
