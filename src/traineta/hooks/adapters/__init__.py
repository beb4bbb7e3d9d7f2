"""From a framework's hooks to events. The `ETA` callbacks and the attached hooks share these."""
