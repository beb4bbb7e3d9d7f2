"""A job's time before it runs: from its history, by scaling, or from a partial run."""
