"""One live run: its set-up, its sources and its sinks, for every way in."""
