"""What turns a log into the events of a run."""
