"""A character-level transformer learns the text of Python's own help topics."""

import math
import os
from pydoc_data.topics import topics

import torch
import torch.nn.functional as F
from torch import nn

seed = int(os.environ.get("SEED", 0))
max_steps = 1000
warmup_steps = 100
log_every = 10
eval_every = 200
eval_batches = 60
batch_size = 10
context = 64
width = 64
peak_lr = 3e-3

torch.manual_seed(seed)
text = "\n".join(topics.values())
vocab = {character: index for index, character in enumerate(sorted(set(text)))}
tokens = torch.tensor([vocab[character] for character in text])
cut = int(0.9 * len(tokens))
train_tokens, val_tokens = tokens[:cut], tokens[cut:]


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(len(vocab), width)
        self.position = nn.Parameter(torch.zeros(context, width))
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(width, len(vocab))
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(context))

    def forward(self, x):
        return self.head(self.layers(self.embedding(x) + self.position, self.mask, is_causal=True))


def batch_loss(source):
    starts = torch.randint(len(source) - context, (batch_size, 1))
    rows = source[starts + torch.arange(context + 1)]
    return F.cross_entropy(model(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())


@torch.no_grad()
def evaluate():
    model.eval()
    total = sum(batch_loss(val_tokens).item() for _ in range(eval_batches))
    model.train()
    return total / eval_batches


def lr_factor(step):
    return min((step + 1) / warmup_steps, 0.5 + 0.5 * math.cos(math.pi * step / max_steps))


model = LanguageModel()
optimizer = torch.optim.AdamW(model.parameters(), lr=peak_lr)
scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lr_factor)
print(f"{sum(p.numel() for p in model.parameters()):,} parameters")

step = 0
while step < max_steps:
    loss = batch_loss(train_tokens)
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    scheduler.step()
    step += 1
    if step % log_every == 0:
        print(f"step {step} | loss {loss.item():.3f} | lr {scheduler.get_last_lr()[0]:.2e}")
    if step % eval_every == 0:
        val_loss = evaluate()
        print(f"eval at step {step} | val loss {val_loss:.3f} | ppl {math.exp(val_loss):.2f}")

print("done")
