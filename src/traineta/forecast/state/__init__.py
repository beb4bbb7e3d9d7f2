"""The events of a run, and the state that they fold into."""
