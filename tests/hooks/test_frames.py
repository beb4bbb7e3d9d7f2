"""What a look at the stack finds in the many shapes that training loops have."""

import gc
import os
import runpy
import sys
import textwrap
import weakref
from dataclasses import replace

import msgspec
import pytest

from traineta.hooks.frames.looks import Looks
from traineta.loops.stacks import FramedParts, fit_among
from traineta.portable.observations import StackSeen

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def run(tmp_path):
    """Runs a script, and gives the stack as each of its calls of `look` has found it."""

    def run(code, is_fitting=False):
        path = tmp_path / "train.py"
        path.write_text(textwrap.dedent(code))
        os.utime(path, (1e9, 1e9))
        told = []
        looks = Looks(told.append, lambda: is_fitting)
        stacks = []

        def look():
            looks._tell(0.0)
            stack = msgspec.convert(told[-1], StackSeen) if told else StackSeen(0, [])
            own = [loop for loop in stack.loops if loop.place.startswith("train.py")]
            stacks.append(replace(stack, loops=own))

        run.names = runpy.run_path(str(path), {"look": look}, "__main__")
        return stacks

    return run


@pytest.mark.parametrize(
    ("setup", "header", "positions"),
    [
        ("N = 5", "for epoch in range(1, N + 1):", [(0, 5), (1, 5)]),
        ("start, N = 20, 50", "for epoch in range(start, N):", [(20, 50), (21, 50)]),
        ("start, N = 21, 50", "for epoch in range(start, N + 1):", [(20, 50), (21, 50)]),
        ("c = {'train': {'epochs': 7}}", "for e in range(c['train']['epochs']):", [(0, 7), (1, 7)]),
        ("c = {}", "for e in range(int(c.get('epochs', 2e1))):", [(0, 20), (1, 20)]),
        ("class CFG: epochs = 4", "for i in range(CFG.epochs):", [(0, 4), (1, 4)]),
        ("from tqdm import trange", "for epoch in trange(9, disable=True):", [(0, 9), (1, 9)]),
        (
            "from tqdm import tqdm; bar = tqdm(tqdm(range(6), disable=True), disable=True)",
            "for epoch in bar:",
            [(0, 6), (1, 6)],
        ),
        (
            "import collections; c = collections.namedtuple('C', 'n')(8)",
            "for epoch in range(c.n):",
            [(0, 8), (1, 8)],
        ),
        ("import numpy; n = numpy.int64(3)", "for epoch in range(n):", [(0, 3), (1, 3)]),
        ("step, N = 10, 90", "while step < N:", [(10, 90), (11, 90)]),
        ("step, N = 10, 90", "while N is None or step < N:", [(10, 90), (11, 90)]),
        ("step = 0", "for _, global_step in enumerate(range(0, 900, 100)):", [(0, 9), (1, 9)]),
    ],
)
def test_a_loops_position_and_bound(run, setup, header, positions):
    stacks = run(f"""
        step = turns = 0
        {setup}
        class Enough(Exception): pass
        def count():
            global turns
            turns += 1
            if turns == 2: raise Enough
        try:
            {header}
                loss = 0.5
                look()
                step += 1
                count()
        except Enough: pass
    """)
    assert [(fit.done, fit.total) for fit in map(fit_among, stacks)] == positions


@pytest.mark.parametrize(
    "header", ["while True:", "for batch in itertools.cycle([0]):", "for epoch in range(999):"]
)
def test_a_step_cap_behind_a_break(run, header):
    stacks = run(f"""
        import itertools
        global_step, most = 0, 3
        {header}
            look()
            loss = 0.5
            global_step += 1
            if most > 0 and global_step >= most:
                break
    """)
    fit = fit_among(stacks[-1])
    assert (fit.cap or (fit.done, fit.total)) == (2, 3)
    assert fit.rule.patience == 0


STOPPER = """
    class Stopper:
        def __init__(self, patience):
            self.patience, self.counter, self.best, self.stop = patience, 0, 9, False
        def __call__(self, value):
            if value < self.best - 0.01:
                self.best = value
                self.counter = 0
            else:
                self.counter += 1
                if self.counter >= self.patience:
                    self.stop = True
            return self.stop
        step = __call__
    def closure(patience):
        lowest, misses = 9, 0
        def is_over(value):
            nonlocal lowest, misses
            if value < lowest:
                lowest, misses = value, 0
            else:
                misses += 1
            return misses >= patience
        return is_over
    should_stop = closure(3)
    class Switched:
        def __init__(self, is_on):
            self.patience, self.counter, self.best = 3, 0, 9
            self.is_on, self.restores = is_on, False
        def step(self, value, may_stop=True):
            if value < self.best:
                if self.counter >= 2:
                    print("better again")
                self.best, self.counter = value, 0
            else:
                self.counter += 1
                if self.is_on and self.counter >= self.patience and may_stop:
                    if self.restores:
                        self.weights = None
                    return True
            return False
    enabled, disabled = Switched(True), Switched(False)
"""
INLINE = "if loss < best:\n    best, wait = loss, 0\nelse:\n    wait += 1\n"


@pytest.mark.parametrize(
    ("body", "found"),
    [
        (f"{INLINE}if wait >= P: break", {"patience": 3, "wait": 2, "mode": "min", "best": 0.5}),
        (f"{INLINE}    if wait > P: break", {"patience": 4, "value": 0.8}),
        (f"{INLINE}if use and wait == P: break", {"patience": 3}),
        (f"{INLINE}if off and wait == P: break", {"patience": 0}),
        (f"{INLINE}if off:\n    if wait == P: return", {"patience": 0}),
        (f"{INLINE}done = wait >= P\nif done: break", {"patience": 3}),
        (INLINE, {"patience": 0}),
        ("if loss < best: best, wait = loss, 0\nelif (wait := wait + 1) == P: break", {"wait": 2}),
        (f"{INLINE}if math.isnan(loss): break", {"patience": 0}),
        (f"{INLINE}if math.sin(loss) > 1: break", None),
        (
            "acc = -loss\nwait += 1\nif acc > top + 0.01:\n    top = acc\n    wait = 0\n"
            "if not wait < P: break",
            {"patience": 3, "mode": None, "min_delta": 0.01},
        ),
        (
            "acc = 1 - loss\nif acc > top: top, at = acc, epoch\nelif epoch - at > P: break",
            {"patience": 4, "is_a_span": True, "mode": "max"},
        ),
        (
            f"if epoch % 2 == 0:\n{textwrap.indent(INLINE, '    ')}if wait >= P: break",
            {"patience": 3, "is_each_turn": False},
        ),
        ("stopper(loss)\nif stopper.stop: break", {"patience": 3, "wait": 2, "min_delta": 0.01}),
        ("if stopper(loss): break", {"patience": 3, "mode": "min"}),
        ("if enabled.step(loss): break", {"patience": 3}),
        ("if enabled.step(loss, use): break", {"patience": 3}),
        ("if enabled.step(loss, loss > 1): break", {"patience": 3}),
        ("if enabled.step(loss, off): break", {"patience": 0}),
        ("if enabled.step(loss, may_stop=False): break", {"patience": 0}),
        ("if disabled.step(loss): break", {"patience": 0}),
        ("if should_stop(loss): break", {"patience": 3, "wait": 2, "mode": "min", "best": 0.5}),
        ("is_over = stopper.step(loss)\nif is_over: break", {"patience": 3}),
        ("if stopper is not None and stopper.step(loss): break", {"patience": 3}),
        ("if nothing is not None and nothing.step(loss): break", {"patience": 0}),
    ],
)
def test_the_stop_rule_is_read_from_the_break(run, body, found):
    stacks = run(
        f"import math\n{textwrap.dedent(STOPPER)}\n"
        "def fit(P, use, off, stopper, nothing):\n"
        "    best, top, wait, at = 9, -9, 0, 0\n"
        "    for epoch in range(4):\n"
        "        loss = [0.5, 0.6, 0.7, 0.8][epoch]\n"
        "        look()\n"
        f"{textwrap.indent(body, ' ' * 8)}\n"
        "fit(3, True, False, Stopper(3), None)"
    )
    rule = fit_among(stacks[3]).rule
    assert found == (rule and {name: getattr(rule, name) for name in found})


@pytest.mark.parametrize(
    ("loops", "total"),
    [
        ("for seed in [7, 7, 9]:", 3),
        ("for name, model in {'a': object(), 'b': object()}.items():", 2),
        ("for name, model in [('a', object()), ('b', object())]:", 2),
        ("for model in (object(), object(), object()):", 3),
        ("for lr, width in itertools.product([1, 2], range(3)):", 6),
        ("for lr, width in zip([1, 2, 3], [4, 5]):", 2),
        ("for seed in range(2):\n for fold in range(3):", 6),
        ("for fold in range(5):\n if fold in chosen:", 2),
        ("for fold in range(5):\n if fold not in chosen: continue\n if True:", 2),
        ("for name in (letter for letter in 'ab'):", None),
    ],
)
def test_the_loops_around_a_fit_are_its_parts(run, loops, total):
    stacks = run(
        "import itertools\nchosen = [1, 3]\n"
        "def fit():\n for epoch in range(2): look()\n"
        f"{loops} fit()"
    )
    parts = FramedParts()
    news = [event for stack in stacks for event in parts.see(0.0, stack, fit_among(stack))]
    assert (news[0].count, parts.may_go_on) == (total or 1, total is None)
    assert sum(type(event).__name__ == "PartEnded" for event in news) == len(stacks) / 2 - 1


@pytest.mark.parametrize(
    ("after", "later"),
    [
        ("", 0),
        ("fit(9)\nfit(9)", 2),
        ("tune()", 1),
        ("if False: fit(9)", 0),
        ("for seed in range(3): fit(1)", 3),
        ("for name in iter(list, []): fit(1)", None),
        ("def later(): fit(1)", 0),
        ("for epoch in range(3): print(epoch)", 0),
        ("if len(sys.argv) > 99 or abs(0): scaler.fit(1); model.train()", 0),
        ("if abs(0): model.fit(1, epochs=3)", 1),
    ],
)
def test_later_trainings_are_counted(run, after, later):
    stacks = run(
        "import sys\ndef fit(n):\n for epoch in range(n): look()\n"
        f"def tune(): fit(1)\nfit(1)\n{after}"
    )
    assert stacks[0].later == later


@pytest.mark.parametrize(
    "code",
    [
        "for name in ['a.txt', 'b.txt']: look()",
        "for i in range(9): look()",
        "def evaluate():\n for i in range(9):\n  loss = 1\n  look()\nevaluate()",
    ],
)
def test_other_loops_are_no_fit(run, code):
    assert fit_among(run(code)[-1]) is None


def test_a_bound_stays_as_first_read_and_a_rebound_variable_tells_nothing(run):
    stacks = run("""
        start = 0
        for epoch in range(start, 3):
            for i in range(9):
                look()
                for i in range(2): pass
                start = epoch + 1
    """)
    assert {(stack.loops[0].total, stack.loops[1].is_exact) for stack in stacks} == {(3, False)}


def test_none_of_the_scripts_code_is_called(run):
    stacks = run("""
        calls = []
        class Meta(type):
            def __getattribute__(cls, name):
                calls.append(name)
                return super().__getattribute__(name)
        class Config(metaclass=Meta):
            @property
            def epochs(self): calls.append("property"); return 2
            def __getattr__(self, name): calls.append(name); return 2
            def __len__(self): calls.append("len"); return 2
            def __eq__(self, other): calls.append("eq"); return False
            def __bool__(self): calls.append("bool"); return False
        class Rows(list):
            def __len__(self): calls.append("rows"); return 1
            def __iter__(self): calls.append("iter"); return super().__iter__()
        config, rows = Config(), Rows([1])
        for item in [config]:
            for row in rows:
                for epoch in range(config.epochs + config.other + len(config)):
                    before = len(calls)
                    look()
                    assert calls[before:] == []
                    if config and config == epoch: break
    """)
    assert [loop.total for loop in stacks[-1].loops] == [1, 1, None]


@pytest.mark.parametrize(("first", "total"), [("pass", 9), ("Adam()", 4)])
def test_epochs_within_iterations_are_a_fit_only_with_a_new_optimiser(run, first, total):
    stacks = run(f"""
        Adam = list
        for iteration in range(9):
            {first}
            for epoch in range(4): look()
    """)
    assert fit_among(stacks[0]).total == total


def test_loops_over_a_data_sets_splits_are_no_parts(run):
    stacks = run("""
        for stage in "ab":
            for split in ["train", "test"]:
                for name in [f"{split}.jsonl", "x"]: look()
    """)
    parts = FramedParts()
    assert [event for stack in stacks for event in parts.see(0.0, stack, None)] == []


def test_a_function_that_calls_a_models_eval_is_read(run):
    stacks = run("""
        def fit(n, model):
            for epoch in range(n):
                look()
                model and model.eval(vars(model))
        fit(3, None)
    """)
    assert stacks[-1].loops[0].total == 3


def test_no_object_is_kept_alive(run):
    gc.disable()
    try:
        run("""
            import weakref
            class Tensor: pass
            def fit():
                for epoch in range(2):
                    tensor = Tensor()
                    watched = weakref.ref(tensor)
                    look()
                    del tensor
                    assert watched() is None
            fit()
        """)
    finally:
        gc.enable()
    assert run.names["fit"]


@pytest.mark.parametrize("getting", ["locals()", "sys._getframe().f_locals"])
def test_the_scripts_own_locals_stay_whole(run, getting):
    run(f"""
        import sys
        def fit(n):
            for epoch in range(n):
                names = {getting}
                look()
                result.append(names["n"])
        result = []
        fit(2)
    """)
    assert run.names["result"] == [2, 2]


def test_under_a_tracer_no_variable_is_unbound(run):
    earlier = sys.gettrace()
    try:
        stacks = run("""
            import sys
            def trace(frame, event, _):
                if event == "line" and frame.f_code.co_name == "fit": look()
                return trace
            def fit(n):
                for epoch in range(N):
                    n += 1
                return n
            N = 3
            sys.settrace(trace)
            result = fit(4)
            sys.settrace(None)
        """)
    finally:
        sys.settrace(earlier)
    assert run.names["result"] == 7
    assert 3 in [loop.total for stack in stacks for loop in stack.loops]


def test_a_file_that_was_edited_is_not_read(run):
    stacks = run("""
        import os
        os.utime(__file__, (4e9, 4e9))
        for epoch in range(2): look()
    """)
    assert stacks[-1].loops == []


@pytest.mark.filterwarnings("always")
def test_the_parser_does_not_repeat_a_warning(run, recwarn):
    stacks = run("pattern = '\\d'\nfor epoch in range(2): look()")
    assert (len(recwarn), stacks[-1].loops[0].total) == (1, 2)


@pytest.mark.framework
def test_a_data_loader_gives_its_length_and_position_and_is_not_kept(run):
    from torch.utils.data import DataLoader, dataloader

    from traineta.hooks.frames.loaders import hook_loaders
    from traineta.hooks.seams import Hook

    hook = Hook("DataLoader", None)
    hook_loaders(dataloader, hook)
    try:
        stacks = run("""
            from torch.utils.data import DataLoader
            loader = DataLoader(range(12), batch_size=4)
            for epoch in range(1):
                for batch in loader: look()
        """)
    finally:
        hook.remove()
    assert [(stack.loops[1].done, stack.loops[1].total) for stack in stacks] == [
        (0, 3),
        (1, 3),
        (2, 3),
    ]
    watched = weakref.ref(run.names.pop("loader"))
    gc.collect()
    assert watched() is None
    assert DataLoader.__iter__.__code__.co_filename == dataloader.__file__


@pytest.mark.framework
def test_the_optimiser_shows_which_loop_trains_where_no_name_does(run):
    from torch.utils.data import dataloader

    from traineta.hooks.frames.loaders import hook_loaders
    from traineta.hooks.frames.updates import hook_optimisers
    from traineta.hooks.seams import Hook

    hook = Hook("PyTorch", None)
    hook_loaders(dataloader, hook)
    hook_optimisers(sys.modules["torch.optim.optimizer"], hook)
    try:
        stacks = run("""
            import torch
            a, b = (torch.utils.data.DataLoader(range(5)) for _ in "ab")
            optimiser = torch.optim.SGD([torch.zeros(1)])
            def go():
                optimiser.zero_grad(set_to_none=True)
                optimiser.step()
            def once():
                for k in range(4):
                    for x in a:
                        look()
                        go()
                    for x in b: look()
            for r in range(3): once()
        """)
    finally:
        hook.remove()
    of_the_second_turn = stacks[10:20]
    assert [stack.loops[2].validates for stack in of_the_second_turn] == [False] * 5 + [True] * 5
    fit = fit_among(of_the_second_turn[0])
    assert fit.total == 4
    assert {fit_among(stack, fit.number).number for stack in stacks[10:40]} == {fit.number}
