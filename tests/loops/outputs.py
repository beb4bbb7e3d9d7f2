"""What scripts and well-known code bases print. Each gives the lines of five checks, 10 s apart.

The shapes follow each code base's own format strings. The numbers are made up.
"""

VALUES = [0.9, 0.7, 0.6, 0.65, 0.62]
SCORES = [0.41, 0.52, 0.61, 0.58, 0.6]
CHECKS = list(enumerate(zip(VALUES, SCORES, strict=True), start=1))


def stamp(check, form="2026-03-01 10:00:{:02},000"):
    return form.format(10 * check)


def nanogpt():
    yield from ("eval_interval = 100 # often", "max_iters = 5000", "lr_decay_iters = 900")
    yield "Overriding: max_iters = 2000"
    yield "step 0: train loss 4.2000, val loss 4.2000"
    for n, (value, _) in CHECKS:
        for step in range(100 * n - 100, 100 * n, 10):
            yield f"iter {step}: loss 1.5000, time 100.00ms, mfu 3.47%"
        yield f"step {100 * n}: train loss 1.4000, val loss {value:.4f}"


def timm():
    yield "Scheduled epochs: 20. LR stepped per epoch."
    for n, (value, score) in CHECKS:
        for batch in (0, 50, 99):
            yield (
                f"Train: {n - 1} [{batch:>4d}/100 ({batch + 1:>3}%)]  Loss: 6.94 (6.90)  "
                "Time: 0.100s,  640.00/s  (0.100s,  640.00/s)  LR: 1.000e-02  Data: 0.010 (0.010)"
            )
        for batch, loss in (0, 9.0), (7, value):
            yield (
                f"Test: [{batch:>4d}/7]  Time: 0.000 (0.000)  Loss:   1.234 ({loss:>6.3f})  "
                f"Acc@1:  50.000 ({100 * score:>7.3f})  Acc@5:  90.000 ( 90.000)"
            )


def mmengine():
    yield "train_cfg = dict(by_epoch=True, max_epochs=40, val_interval=2)"
    for n, (_, score) in CHECKS:
        start = f"{stamp(n, '03/01 10:00:{:02}')} - mmengine - INFO - "
        for epoch in (2 * n - 1, 2 * n):
            yield f"{start}Epoch(train)  [{epoch}][6/6]  lr: 4.0e-03  time: 0.8  loss: 0.15  acc: 0.8"
        yield f"{start}Epoch(val)  [{2 * n}][3/3]    eta: 0:00:00  time: 1.4  data_time: 1.3"
        yield f"{start}Epoch(val) [{2 * n}][3/3]    coco/bbox_mAP: {score}  coco/bbox_mAP_50: 0.9"


def detectron2():
    yield from ("SOLVER:", "  MAX_ITER: 2000", "  WARMUP_ITERS: 100")
    for n, (_, score) in CHECKS:
        start = f"\x1b[32m[{stamp(n, '03/01 10:00:{:02}')} d2.utils.events]: \x1b[0m"
        yield f"{start} eta: 0:03:00  iter: {100 * n - 1}  total_loss: 1.2  time: 0.1000  lr: 0.02"
        yield f"{start}Inference done 11/50. Dataloading: 0.0010 s/iter. ETA=0:00:01"
        for area, ap in ("   all", score), (" small", 0.1):
            yield f" Average Precision  (AP) @[ IoU=0.50:0.95 | area={area} | maxDets=100 ] = {ap:.3f}"


def nnunet():
    for n, (value, score) in CHECKS:
        start = f"{stamp(n, '2026-03-01 10:00:{:02}.123456')}: "
        yield from (f"{start}Epoch {n - 1}", f"{start}Current learning rate: 0.01")
        yield from (f"{start}train_loss -0.5", f"{start}val_loss {value}")
        yield from (f"{start}Pseudo dice [np.float32({score})]", f"{start}Epoch time: 10.0 s")
        yield f"{start}Yayy! New best EMA pseudo Dice: 0.0{n}23"


def fairseq():
    for n, (value, _) in CHECKS:
        start = f"{stamp(n, '2026-03-01 10:00:{:02}')} | INFO | "
        yield f"{start}fairseq.trainer | begin training epoch {n}"
        yield f"{start}train_inner | epoch {n:03}:    100 / 200 loss=9.1, nll_loss=8.8, lr=0.0001"
        yield (
            f"{start}valid | epoch {n:03} | valid on 'valid' subset | loss {value} | nll_loss 5.5 "
            f"| ppl 45.2 | num_updates {200 * n} | best_loss {min(VALUES[:n])}"
        )
        yield f"{start}train | epoch {n:03} | loss 8.1 | nll_loss 7.7 | num_updates {200 * n}"


def fastai():
    yield from ["Loading the data"] * 6
    yield "epoch     train_loss  valid_loss  accuracy  time    "
    for n, (value, score) in CHECKS:
        yield f"{n - 1}         1.200000    {value:.6f}    {score:.6f}  00:10     "


def detr():
    yield "Namespace(lr=0.0001, batch_size=2, epochs=20, lr_drop=10, start_epoch=0)"
    for n, (value, score) in CHECKS:
        for batch in (0, 50, 99):
            yield f"Epoch: [{n - 1}]  [{batch:2}/100]  eta: 0:00:05  lr: 0.0001  loss: 9.1 (9.3)  time: 0.1"
        yield f"Epoch: [{n - 1}] Total time: 0:00:10 (0.1000 s / it)"
        yield "Averaged stats: lr: 0.0001  class_error: 80.00  loss: 9.1000 (9.3000)"
        for batch, loss in (0, 9.0), (9, value):
            yield f"Test:  [{batch:2}/10]  eta: 0:00:00  class_error: 70.00  loss: 1.2000 ({loss:.4f})"
        yield "Test: Total time: 0:00:00 (0.0000 s / it)"
        yield f" Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = {score}"


def spacy():
    yield from ["\u2139 Pipeline: ['tok2vec', 'ner']"] * 6
    yield "E    #       LOSS TOK2VEC  LOSS NER  ENTS_F  ENTS_P  ENTS_R  SCORE "
    for n, (_, score) in [(0, (0, 0)), *CHECKS]:
        yield f"  {n // 3}    {200 * n:4}         14.00   1617.00   42.17   47.24   38.09    {score:.2f}"


def stable_baselines3():
    for n, (_, score) in CHECKS:
        yield f"Eval num_timesteps={1000 * n}, episode_reward={score:.2f} +/- 0.10"
        yield from (
            "Episode length: 200.00 +/- 0.00",
            "-" * 33,
            "| eval/              |          |",
        )
        yield f"|    mean_reward     | {score:<8} |"
        yield from ("| time/              |          |", f"|    time_elapsed    | {10 * n:<8} |")
        yield from (f"|    total_timesteps | {1000 * n:<8} |", "|    value_loss      | 51.2     |")
        yield from ["New best mean reward!"] * (score == max(SCORES[:n]))


def megatron():
    yield "  train_iters ..................................... 2000"
    for n, (value, _) in CHECKS:
        for step in (100 * n - 50, 100 * n):
            yield (
                f" iteration {step:8}/    2000 | consumed samples:   {8 * step} | elapsed time per "
                "iteration (ms): 100.0 | learning rate: 1.500E-04 | lm loss: 6.500000E+00 |"
            )
        yield f" validation loss at iteration {100 * n} | lm loss value: {value:E} | lm loss PPL: 2.0E+00 | "


def torchtitan():
    start = "[rank0]:[titan] {} - root - INFO - "
    yield f"{start.format(stamp(0))}Trainer is initialized with total steps 2000 (warmup 200)."
    for n, (value, _) in CHECKS:
        yield f"{start.format(stamp(n))}\x1b[31mstep: {100 * n:2}  \x1b[32mloss:  7.10000  memory: 1.4GiB"
        yield f"{start.format(stamp(n))}\x1b[33mvalidate step: {100 * n:2}  \x1b[32mloss: {value:7.4f}"


def catboost():
    for n, (value, _) in CHECKS:
        best = f"best: {min(VALUES[:n]):.7f} (0)"
        yield f"{n - 1}:\tlearn: 0.5000000\ttest: {value:.7f}\t{best}\ttotal: {10 * n}s\tremaining: 2m"


def two_ranks_of_which_one_is_slow():
    lines = [f"Epoch {n}/20 loss 1.2 val_loss {value} time: 10.0s" for n, (value, _) in CHECKS]
    for place in (0, 0, 1, 2, 1, 2, 3, 3, 4, 4):
        yield f"[rank{place % 2}]: {lines[place]}"


def in_spanish():
    for n, (value, _) in CHECKS:
        yield f"Época {n}/20 - Pérdida entrenamiento: 1.2 - Pérdida validación: {value} - Tiempo: 10s"


def in_chinese():
    for n, (value, _) in CHECKS:
        yield f"第{n}/20轮 训练损失\uff1a1.2\uff0c验证损失\uff1a{value} 耗时: 10.0s"


def a_best_model_that_follows_the_accuracy():
    yield "Number of epochs: 20"
    for n, (value, score) in enumerate(zip(VALUES[::-1], SCORES, strict=True), start=1):
        yield f"{stamp(n)} INFO Epoch {n} | Train Loss: 1.2 | Val Loss: {value} | Val Acc: {score}"
        yield from ["  -> Saved the best model"] * (score == max(SCORES[:n]))


def a_heading_above_bare_figures():
    for n, (value, _) in CHECKS:
        yield from (f"Epoch {n}/20", "-----", "100%|████| 50/50 [00:10<00:00,  5.00it/s]")
        yield from ("loss: 1.200000", "Test Error: ", f" Accuracy: 44.3%, Avg loss: {value} ")


# Each with its values and its cap in checks.
OUTPUTS = {
    nanogpt: (VALUES, 20),
    timm: (VALUES, 20),
    mmengine: (SCORES, 20),
    detectron2: (SCORES, 20),
    nnunet: (VALUES, None),
    fairseq: (VALUES, None),
    fastai: (VALUES, None),
    detr: (VALUES, 20),
    spacy: (SCORES, None),
    stable_baselines3: (SCORES, None),
    megatron: (VALUES, 20),
    torchtitan: (VALUES, 20),
    catboost: (VALUES, None),
    two_ranks_of_which_one_is_slow: (VALUES, 20),
    in_spanish: (VALUES, 20),
    in_chinese: (VALUES, 20),
    a_best_model_that_follows_the_accuracy: (SCORES, 20),
    a_heading_above_bare_figures: (VALUES, 20),
}
