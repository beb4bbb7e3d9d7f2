"""What the scorers that replay a corpus have in common."""

from command_line import corpus_parser
from tqdm.std import EMA

MOMENTS = 24  # at which each case is asked for its time left


def corpus_and_method(description):
    """The command line's corpus, and its method, in which `{fold}` stands for a run's fold."""
    parser = corpus_parser(description)
    parser.add_argument("--method", default="auto")
    arguments = parser.parse_args()
    return arguments.corpus, arguments.method


def method_for(run, method):
    """The method that scores a run, so that a model need not have been fitted on it."""
    return method.replace("{fold}", str(run.fold))


def range_of(remaining):
    """The low end, the estimate and the high end of a time left."""
    return remaining.quantile(0.1), remaining.estimate, remaining.quantile(0.9)


def tqdms_average(durations):
    """The seconds for each item by which tqdm's bar would multiply the items left."""
    average = EMA()
    for seconds in durations:
        average(seconds)
    return average()
