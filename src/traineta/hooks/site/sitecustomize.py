"""Python runs this as it starts, since `traineta run` has put its folder on PYTHONPATH.

It must parse in any Python, be quick, and leave nothing of itself in the script's way.
"""

import os
import sys

PACKAGE = "_traineta"  # the script may have a traineta of its own, of another version
FOLDER = os.path.dirname(os.path.abspath(__file__))


def install_hooks():  # type: () -> None
    """Loads the traineta that holds this file as `PACKAGE`, without running its `__init__`."""
    package = type(sys)(PACKAGE)
    sys.modules[PACKAGE] = package
    package.__path__ = [os.path.dirname(os.path.dirname(FOLDER))]
    __import__(PACKAGE + ".hooks.install", fromlist=["install"]).install_in_child()


def run_the_hidden_sitecustomize():  # type: () -> None
    """Imports the module of this name that Python would have found without us."""
    this_module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
try:
    if sys.version_info >= (3, 9) and PACKAGE not in sys.modules:
        install_hooks()
except Exception:  # the command's output still tells of its progress
    pass
run_the_hidden_sitecustomize()
