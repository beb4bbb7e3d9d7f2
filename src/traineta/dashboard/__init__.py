"""All runs on the web, read-only: pages, a JSON API and Prometheus metrics."""
