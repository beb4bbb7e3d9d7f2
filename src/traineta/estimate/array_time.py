"""The time of a whole array, from that of one task."""

import math

import numpy as np

from traineta.cluster.job_spec import JobSpec
from traineta.distribution import Distribution, mapped


def array_seconds(job: JobSpec, task: Distribution) -> Distribution:
    """Tasks run in waves as wide as the throttle, or all at once, if the cluster has room.

    What is uncertain of one task is mostly so of all, so their errors are not taken to cancel.
    """
    if job.array is None:
        return task
    waves = math.ceil(job.array.tasks / (job.array.throttle or job.array.tasks))
    return mapped(task, lambda seconds: np.multiply(seconds, waves))
