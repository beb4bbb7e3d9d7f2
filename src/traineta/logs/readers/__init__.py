"""Other programs' log files, as rows of named numbers. A file for each format."""
