"""Where a run's events and forecasts go. `standard.py` lists them."""
