"""Stop rules, and forecasters of the check at which they fire."""
