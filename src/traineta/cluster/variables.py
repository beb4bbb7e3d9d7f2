"""The names of variables and settings that tell nothing of a job's time."""

import re

# These match a whole name, in lower case.
SECRET = r"\w{0,40}(token|(api|access|private|secret)_?key|secrets?|passw(or)?d|credentials?)"
_LIKE_A_SECRET = rf"({SECRET}|(\w+_)?(key|pass|pwd|auth|dsn))(_id|_file|_path)?"
OUTPUT = (
    r"(\w{1,40}_)?(out|outputs?|logs?|logging|save|work|checkpoints?|ckpt|results?|run)_?"
    r"(dir|path|folder)|(run|exp|experiment)_(name|id)|comment"
)
NEUTRAL_NUMBER = (
    r"((random|manual|global|base|data|torch)_)?seed|random_state|"
    r"(\w{1,40}_)?(lr|learning_rate)|weight_decay|wd|momentum"
)
_OF_A_LAUNCHER = (
    r"(slurm|sbatch|srun|pbs|lsb|sge|ompi|pmix?|torchelastic|nccl|traineta|wandb|ssh|xdg|lc)_\w+|"
    r"((local|node|group|role|global)_)?(rank|world_size)|\w+_visible_devices|"
    r"master_(addr|port)|role_name|job_?id|"
    r"python\w*|(ld_library_)?path|home|user|logname|host(name)?|pwd|oldpwd|shell|shlvl|_|"
    r"(\w+_)?(te?mp_?(dir)?|scratch(_?dir)?)|conda_\w+|virtual_env|term|columns|lines|display|lang"
)
_UNTELLING = re.compile("|".join((_LIKE_A_SECRET, OUTPUT, NEUTRAL_NUMBER, _OF_A_LAUNCHER)))


def bears_on_time(variable: str) -> bool:
    """Whether a variable may bear on a job's time, and is neither a secret nor a launcher's."""
    return variable.isidentifier() and not _UNTELLING.fullmatch(variable.lower())
