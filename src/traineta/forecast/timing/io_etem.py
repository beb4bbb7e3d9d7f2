"""I/O-ETEM (Adibi, Ajdari, Arefijamal, Ahmadi-Tonekaboni and Asadi), as printed.

The paper takes bandwidth from iostat, on a device that includes the node's cache. The nearest
thing without root is the bytes that the job reads, from the cache or not.
"""

from collections.abc import Sequence

from traineta.forecast.timing.timeline import Interval

THRESHOLD_EPOCHS = 3  # the paper's T


def io_bandwidth(epochs: Sequence[Interval]) -> float:
    """Algorithm 1: the mean bandwidth of the first epochs."""
    bandwidths = [epoch.bytes / epoch.seconds for epoch in epochs[:THRESHOLD_EPOCHS]]
    return sum(bandwidths) / len(bandwidths)


def execution_time(data_bytes: float, epochs: float, node_bandwidths: Sequence[float]) -> float:
    """Formula 1: the seconds to read the data once an epoch, at the nodes' summed bandwidth."""
    return data_bytes * epochs / sum(node_bandwidths)
