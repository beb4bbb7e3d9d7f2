"""One callback per framework, each named `ETA`."""
