"""Which workload a job is, and the conditions that it runs in: hardware, storage and data."""
