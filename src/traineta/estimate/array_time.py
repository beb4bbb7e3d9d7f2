"""The time of a whole array, from that of one task."""

import math

import numpy as np

from traineta.cluster.job_spec import JobSpec
from traineta.distribution import Distribution, mapped


def array_seconds(job: JobSpec, task: Distribution) -> Distribution:
    """The time of all the job's tasks, if the cluster has room for as many as it allows at once.

    What is uncertain of one task is mostly so of all, so their errors are not taken to cancel.
    """
    if job.array is None:
        return task
    at_once = job.array.throttle or job.array.tasks
    waves = math.ceil(job.array.tasks / at_once)
    return mapped(task, lambda seconds: np.multiply(seconds, waves))
