"""TRL's trainers, on a tiny language model."""

import pytest
import tokenizers
import transformers
import trl
from datasets import Dataset
from integrations.rigs.transformers import checks_of

from traineta.integrations.transformers import ETA

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning"),
    pytest.mark.framework,
]

WORDS = ["<pad>", "<eos>", "a", "b", "c"]
QUIET = {"report_to": [], "use_cpu": True, "bf16": False, "save_strategy": "no"}
QUIET |= {"disable_tqdm": True, "per_device_train_batch_size": 2}


def tokenizer():
    words = tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "c")
    splitter = tokenizers.Tokenizer(words)
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    special = {"pad_token": "<pad>", "eos_token": "<eos>", "padding_side": "left"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, **special)


def network(kind=transformers.GPT2LMHeadModel):
    tokens = {"vocab_size": len(WORDS), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1}
    return kind(transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, num_labels=1, **tokens))


def test_a_trainer_on_the_usual_loop(tmp_path):
    data = Dataset.from_list([{"prompt": "a ", "chosen": "b b", "rejected": "c"}] * 10)
    settings = {"eval_strategy": "epoch", "gradient_accumulation_steps": 2, "max_steps": 6}
    seen = []
    trainer = trl.DPOTrainer(
        network(),
        network(),
        args=trl.DPOConfig(str(tmp_path), **QUIET | settings),
        train_dataset=data,
        eval_dataset=data,
        processing_class=tokenizer(),
        callbacks=[ETA(on_forecast=seen.append)],
    )
    trainer.train()
    assert {forecast.stop.estimate for forecast in seen} == {checks_of(trainer)}


def test_ppo_has_a_loop_of_its_own(tmp_path):
    """Its state gives twice as many steps as it makes, and evaluations that it never makes."""
    data = Dataset.from_list([{"input_ids": [2, 3, 4]}] * 16)
    settings = {"total_episodes": 16, "num_mini_batches": 2, "num_ppo_epochs": 1}
    settings |= {"response_length": 3, "num_sample_generations": 0}
    settings |= {"eval_strategy": "steps", "eval_steps": 1}
    scorer, seen = transformers.GPT2ForSequenceClassification, []
    trainer = trl.PPOTrainer(
        trl.PPOConfig(str(tmp_path), **QUIET | settings),
        tokenizer(),
        network(),
        network(),
        network(scorer),
        data,
        network(scorer),
        eval_dataset=data,
        callbacks=[ETA(on_forecast=seen.append)],
    )
    trainer.train()
    assert (trainer.state.global_step, trainer.state.max_steps) == (4, 8)
    assert seen[0].fraction == pytest.approx(1 / 4)
    assert trainer.state.log_history[-1]["eta_s"] >= 0
