"""The parts of a job, as its saved output shows them."""

import random
import time

import pytest
from rig import watched

from traineta import TrainetaError
from traineta.cluster.arrays import ArraySize, array_size
from traineta.logs.readers.reader import LogError, NothingYetError
from traineta.logs.watching import latest_run
from traineta.loops.overrides import Overrides
from traineta.loops.text.part_signs import part_sign


def epochs(count, cap=10):
    return [
        f"Epoch {it}/{cap} loss=0.5 val_loss={1 / it:.4f} time: 6.0s" for it in range(1, count + 1)
    ]


def saved(tmp_path, lines):
    (tmp_path / "train.log").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return tmp_path / "train.log"


def folds(heading, numbers, last=4):
    lines = [line for it in numbers[:-1] for line in (heading.format(it), *epochs(10))]
    return [*lines, heading.format(numbers[-1]), *epochs(last)]


@pytest.mark.parametrize(
    ("heading", "first"),
    [
        ("Fold {}/5", 1),
        ("========== fold: {} of 5 ==========", 1),
        ("Training fold [{}/5] with 800 samples", 1),
        ("FOLD {} / 5", 0),
        ("--- {}/5 fold ---", 1),
        ("第{}/5折", 1),
        ("Seed {}/5: 42", 1),
        ("\x1b[1mRun {} of 5\x1b[0m", 1),
    ],
)
def test_a_heading_with_a_total_gives_the_time_of_all_folds(tmp_path, heading, first):
    facts = watched(saved(tmp_path, folds(heading, range(first, first + 3))))
    assert (facts["parts"], facts["checks"], facts["state"]) == (
        {"done": 2, "total": 5},
        4,
        "running",
    )
    assert facts["remaining"]["estimate"] == pytest.approx(36 + 2 * 60, rel=0.05)


def test_with_no_total_it_says_so_and_a_flag_or_a_setting_gives_one(tmp_path):
    path = saved(tmp_path, folds("Fold {}", [1, 2]))
    assert (watched(path)["parts"], watched(path)["fraction"]) == ({"done": 1, "total": None}, None)
    assert "--parts" in watched(path)["reason"]
    assert watched(path, parts=4)["remaining"]["estimate"] == pytest.approx(156, rel=0.05)
    for setting in ("n_folds: 4", "Starting 4-fold cross-validation"):
        assert watched(saved(tmp_path, [setting, *folds("Fold {}", [1, 2])]))["parts"]["total"] == 4


def test_a_restarted_log_counts_only_what_is_left(tmp_path):
    facts = watched(saved(tmp_path, folds("Fold {}/5", [4])))
    assert facts["parts"] == {"done": 3, "total": 5}
    assert facts["remaining"]["estimate"] == pytest.approx(36 + 60, rel=0.05)


def test_the_early_stop_of_one_fold_does_not_end_the_job(tmp_path):
    for heading in ("Fold {}/5", "Fold {}"):
        facts = watched(saved(tmp_path, [*folds(heading, [1, 2]), "Early stopping at epoch 4"]))
        assert (facts["state"], facts["parts"]["done"]) == ("running", 2)
    whole = [*folds("Fold {}/2", [1, 2], 10), "Fold 1: accuracy 0.91", "Fold 2: accuracy 0.93"]
    facts = watched(saved(tmp_path, whole))
    assert (facts["state"], facts["parts"]) == ("finished", {"done": 2, "total": 2})


def test_splits_that_are_listed_first_are_no_parts(tmp_path):
    listed = [f"Fold {it}/5: 800 to train on" for it in range(1, 6)]
    assert watched(saved(tmp_path, [*listed, *folds("Fold {}/5", [1, 2])]))["parts"]["done"] == 1


def test_the_outer_of_two_loops_is_the_jobs(tmp_path):
    facts = watched(saved(tmp_path, ["Seed 1/3", *folds("Fold {}/5", [1, 2])]))
    assert facts["parts"] == {"done": 0, "total": 3}
    assert facts["remaining"]["estimate"] == pytest.approx(15 * 60 - 84, rel=0.15)
    trial = [
        *folds("Fold {}/2", [1, 2], 10),
        "Trial {} finished with value: 0.5 and parameters: {{}}",
    ]
    lines = [line.format(number) for number in range(3) for line in trial]
    assert watched(saved(tmp_path, lines))["parts"] == {"done": 3, "total": None}


def test_optunas_lines_give_the_trials_and_their_pace(tmp_path):
    lines = ["[I 2026-01-05 10:00:00,000] A new study created in memory with name: a"]
    lines += [
        f"[I 2026-01-05 10:{it + 1:02}:00,000] Trial {it} finished with value: 0.{it + 1} and "
        "parameters: {'epochs': 7}. Best is trial 0 with value: 0.1."
        for it in range(8)
    ]
    facts = watched(saved(tmp_path, lines), parts=20)
    assert (facts["parts"], facts["last"], facts["max_checks"]) == (
        {"done": 8, "total": 20},
        0.8,
        None,
    )
    assert facts["remaining"]["estimate"] == pytest.approx(12 * 60, rel=0.05)


def test_a_searchs_lines_give_its_fits(tmp_path):
    lines = ["Fitting 3 folds for each of 10 candidates, totalling 30 fits"]
    lines += ["[Parallel(n_jobs=2)]: Using backend LokyBackend with 2 concurrent workers."]
    lines += [
        f"[CV {it % 3 + 1}/3] END ......C=1;, score=0.7 total time=  10.0s" for it in range(12)
    ]
    facts = watched(saved(tmp_path, lines))
    assert facts["parts"] == {"done": 12, "total": 30}
    assert facts["remaining"]["estimate"] == pytest.approx(90, rel=0.1)
    assert "n_jobs" not in str(facts["assumptions"])
    del lines[1]
    facts = watched(saved(tmp_path, lines))
    assert facts["remaining"]["estimate"] == pytest.approx(180, rel=0.1)
    assert "one fit at a time" in str(facts["assumptions"])


@pytest.mark.parametrize(
    "line",
    [
        "fold: 0",
        "Namespace(fold=2, lr=0.1)",
        "Loading model 1/3",
        "stage1.block2 conv 3x3",
        "Saving to runs/fold_3/best.pt",
        "Model 3 has 1.2M parameters",
        "Using seed 42",
        "Best is trial 4",
    ],
)
def test_one_fit_is_no_job_whatever_it_mentions(tmp_path, line):
    assert "parts" not in watched(saved(tmp_path, [line, *epochs(4)]))


def test_a_log_that_is_cut_anywhere_grows_and_is_replaced_gives_the_same_parts(tmp_path):
    text, draw = "\n".join(folds("Fold {}/12", range(1, 12))) + "\n", random.Random(0)
    for _ in range(10):
        path, cut = tmp_path / "train.log", draw.randrange(200, len(text))
        path.write_text(text[:cut])
        run = latest_run(path, Overrides(), to_the_end=False)
        for whole, done in (text, 10), ("\n".join(folds("Fold {}/12", [1, 2])) + "\n", 1):
            path.write_text(whole)
            run.poll(to_the_end=True)
            assert run.to_dict(run.result(time.time()))["parts"] == {"done": done, "total": 12}


@pytest.mark.parametrize("piece", ["fold ", "1/", "trial 1 ", "- ", "stage 1 ", "[cv ", "search 1"])
def test_no_line_is_slow_to_read(piece):
    began = time.process_time()
    part_sign(piece * 100_000 + "stage 1")
    assert time.process_time() - began < 0.5


def test_a_table_holds_one_fit(tmp_path):
    (tmp_path / "log.csv").write_text("val_loss\n3\n2\n1\n")
    with pytest.raises(TrainetaError, match="--parts does not apply"):
        watched(tmp_path / "log.csv", parts=5)


def test_the_size_of_an_array():
    assert array_size("0-9%2") == ArraySize(10, 2)
    assert array_size("1,3,10-20:5") == ArraySize(5)
    with pytest.raises(TrainetaError, match="--array"):
        array_size("1-x")


def test_the_start_up_before_a_heading_is_no_part_of_the_first_epoch(tmp_path):
    lines = "10:00:00 loading", "10:05:00 Fold 1/2", "10:05:10 Epoch 1/9 val_loss 0.9"
    lines += ("10:05:20 Epoch 2/9 val_loss 0.8",)
    (path := tmp_path / "train.log").write_text("".join(f"2026-01-05 {it}\n" for it in lines))
    timeline = latest_run(path, Overrides(), to_the_end=True).state.timeline
    assert [it.seconds for it in timeline.intervals()] == [10, 10]


def test_a_log_with_only_a_heading_is_waited_for_and_a_table_has_no_parts(tmp_path):
    (path := tmp_path / "train.log").write_text("Fold 1\n")
    with pytest.raises(NothingYetError):
        latest_run(path, Overrides(parts=5), to_the_end=False)
    path.write_text("epoch,val_loss\n1,0.9\n2,0.8\n")
    with pytest.raises(LogError, match="holds one fit"):
        latest_run(path, Overrides(parts=5), to_the_end=False)
