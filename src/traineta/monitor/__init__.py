"""A command as a child process: its output, its reads and its progress, seen from outside."""

import os

if os.name != "posix":
    raise OSError("running a command needs Linux or macOS; here, use a Tracker or traineta watch")
