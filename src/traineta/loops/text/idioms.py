"""Lines that are known by sight. Each is put in plain words, and then read as any other."""

import re
from typing import NamedTuple

from traineta.loops.text.numbers import NUMBER


class Idiom(NamedTuple):
    """A way of saying something, with a line that says it so."""

    clue: str  # a part of every such line, which is far quicker to look for
    pattern: str
    plain: str
    sample: str
    is_followed: bool = False  # the program's stopper follows the line's first held-out value


_SPLIT = r"(test|val\w{0,7}|dev|train\w{0,3})(?:[ _-]?(?:set|data(?:set)?|images|samples|split))?"

IDIOMS = [
    Idiom(
        "G ",
        r"^\s{0,9}(\d{1,9}/\d{1,9})\s{1,12}[\d.]{1,9}G\s[\d.e+\s-]{0,200}",
        r"epoch \1 ",
        "      3/100      2.5G   1.247   1.088   640: 50%|██  | 5/10 [00:01<00:01]",  # YOLO
    ),
    Idiom(
        "all ",
        rf"^\s{{0,40}}all(?:\s{{1,20}}\d{{1,9}}){{2}}(?:\s{{1,20}}({NUMBER})){{4,8}}\s{{0,99}}$",
        r"val mAP50-95: \1",
        "      all     128     929    0.64    0.537    0.605    0.446",  # YOLO
        is_followed=True,
    ),
    Idiom(
        "Average Precision",
        r"^ ?Average Precision  ?\(AP\) @\[ IoU=0.50:0.95 \| area= {1,3}all [^\]]{1,30}\] =",
        "test AP =",
        " Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = 0.41",  # COCO
    ),
    Idiom(
        "|  ",
        rf"^\| {{4}}(\w{{1,40}}) {{1,40}}\| ({NUMBER}) {{0,20}}\|$",
        r"\1: \2",
        "|    total_timesteps | 2048     |",  # stable-baselines3
    ),
    Idiom(
        "Train: ",
        r"^Train: (\d{1,9}) (?=\[)",
        r"epoch \1 ",
        "Train: 44 [1150/1251 ( 92%)]  Loss: 3.14 (3.13)",  # timm
    ),
    Idiom(
        "]",
        r"^\s{0,9}((?i:train|test|val\w{0,7}):? )?(?=\[ {0,4}\d{1,9}/\d{1,9}\] ?\[ {0,9}\d)",
        r"\1epoch ",
        "[3/25][50/1583]\tLoss_D: 0.51",  # PyTorch's examples
    ),
    Idiom(
        "] ",
        r"^\[(\d{1,9}), {1,9}(\d{1,9})\] ",
        r"epoch \1 batch \2 ",
        "[2,  4000] loss: 1.351",  # PyTorch's tutorial
    ),
    Idiom(
        "(val)",
        r"\bEpoch\(val\) {1,9}\[(\d{1,9})\] ?\[ {0,9}(\d{1,9})/\2\](?!.{0,9}eta:)",
        r"epoch \1 val |",
        "Epoch(val) [40][6/6]    coco/AP: 0.31  coco/AR: 0.42",  # mmengine
        is_followed=True,
    ),
    Idiom(
        "step/max_steps",
        r"global_step/max_steps\W{1,5}(\d{1,12}/\d{1,12})",
        r"step \1",
        "{'loss': 0.11, 'global_step/max_steps': '90/438'}",  # ms-swift
    ),
    Idiom(
        "poch",
        r"(?i)(?:\b(val\w{0,7} \w{1,20}) after|^\W{0,9}(?:after)?) ?"
        r"(\d{1,9})(?:st|nd|rd|-?th)? epochs?\b(?! completed)"
        r"(?=[:,]| {1,9}\w{1,20} ?\w{0,20}\W{1,4}\d)",
        r"epoch \2 \1",
        "val loss after 11 epochs: 0.41",
    ),
    Idiom(
        "",
        r"(?i)\b(?!epoch)([^\W\d]\w{0,20})"
        r"(?:(?: of (?:the )?\w{1,20})? (?:on|de|d[ai]|на) (?:the )?(?:\d{1,9} )?"
        rf"| ?[(\[](?=\w{{3,10}}[)\]])){_SPLIT}[)\]]?(?= {{0,9}}(?:[:=]|is ))",
        r"\2 \1",
        "Accuracy on the test set: 0.9, loss (val): 0.4",
    ),
]
_COMPILED = [(idiom, re.compile(idiom.pattern)) for idiom in IDIOMS]


def idioms_in(text: str) -> list[tuple[Idiom, re.Pattern[str]]]:
    """The idioms that a line has, with their patterns."""
    return [entry for entry in _COMPILED if entry[0].clue in text and entry[1].search(text)]
