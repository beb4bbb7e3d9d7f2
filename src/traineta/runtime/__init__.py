"""What every live run is made of: the session, its guard, its options and its threads."""
