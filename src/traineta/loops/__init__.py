"""Makes sense of a plain loop, from what it prints and what the hooks see of it."""
