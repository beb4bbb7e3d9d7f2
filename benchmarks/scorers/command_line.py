"""The command line that every scorer has."""

import argparse
from pathlib import Path


def corpus_parser(description):
    """A parser that takes a corpus by its path."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    return parser
