import pytest

from traineta.cluster.lone_command import has_a_lone_command

HEAD = "#!/bin/bash\n#SBATCH --time=24:00:00  # for a.py\nmodule load python\nsource env.sh\n"


@pytest.mark.parametrize(
    "body",
    [
        "srun python train.py \\\n  --tag for > out 2>&1\ncp train.py results/",
        "python -m lab.train",
        "traineta run -- bash seeds.sh",
    ],
)
def test_a_lone_command(body):
    assert has_a_lone_command(HEAD + body)


@pytest.mark.parametrize(
    "body",
    [
        "for seed in 1 2 3; do\n  python train.py --seed $seed\ndone",
        "cat seeds | while read seed; do traineta run -- python train.py; done",
        "python train.py --seed 1 && python train.py --seed 2",
        "seq 3 | xargs -n1 python train.py --seed",
        "fit() { python train.py $1; }\nfit 1\nfit 2",
        "bash seeds.sh",
        "yolo train",
    ],
)
def test_a_script_that_may_train_again(body):
    assert not has_a_lone_command(HEAD + body)
