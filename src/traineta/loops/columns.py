"""The names under which a reader gives what its format has a place for, and no column."""

EPOCH = "@epoch"
STEP = "@step"
CLOCK = "@clock"
DURATION = "@duration"
WAIT = "@wait"  # the patience that the framework's own stopper had used up after this check
