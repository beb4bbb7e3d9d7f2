"""Made-up curves, for the shapes of which a corpus has few."""

import math

import numpy as np
from numpy.random import Generator

from traineta.fitting.corpus import Run, Series


def log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def boosted(random: Generator) -> Run:
    """Each tree adds a shrinking gain, some overfitting, and noise that stays in the model."""
    cap = int(random.choice([100, 200, 300, 500, 1000, 1000, 1000, 2000, 5000]))
    rounds = np.arange(1.0, min(cap, 2000) + 1)
    time = rounds / log_uniform(random, 3, 120)
    slow = log_uniform(random, 0.01, 0.7) * (1 + time) ** -log_uniform(random, 0.3, 1.5)
    bias = np.exp(-time) + slow
    overfit = log_uniform(random, 1e-4, 0.1) * np.log1p(time / 3) ** random.uniform(1, 2)
    trend = bias + overfit
    jitter = log_uniform(random, 0.001, 0.15) * time[0] * (1 + time) ** -random.uniform(0.2, 1)
    walk = np.cumsum(jitter * random.standard_t(4, len(rounds)))
    floor, scale = log_uniform(random, 0.05, 4), log_uniform(random, 0.05, 3)
    values = (floor + trend + walk) * scale / (floor + 1)
    train = (floor * (1 + time) ** -log_uniform(random, 0.02, 0.6) + bias) * scale / (floor + 1)
    nothing = np.full(len(rounds), np.nan)
    series = Series("loss", "min", values)
    if random.random() < 0.2:
        series = Series("score", "max", 1 - values / values.max() * random.uniform(0.05, 0.5))
    return Run("simulated", -1, (series,), cap, nothing, train, nothing)


def network(random: Generator) -> Run:
    cap = int(random.choice([20,30,50,100,100,150,200,300,500]))
    t = np.arange(1.0, cap + 1); time = t / log_uniform(random, 0.5, cap/3)
    k = random.integers(4)
    lr = [np.ones(cap), 0.5+0.5*np.cos(np.pi*t/cap)+.01, 1.01-t/cap, 0.1**((t>cap*random.uniform(.3,.6))*1.+(t>cap*random.uniform(.7,.9)))][k]
    eff = np.cumsum(lr)*time[0]
    bias = (1+eff)**-log_uniform(random,.4,3)
    sig = log_uniform(random,.001,.1)*(.2+np.sqrt(lr))*(.5+bias*random.uniform(0,4))
    e = random.standard_t(4,cap); rho=random.uniform(0,.7)
    for i in range(1,cap): e[i]+=rho*e[i-1]
    floor=log_uniform(random,.03,2)
    v = (floor+bias+log_uniform(random,1e-4,.1)*np.log1p(eff/2)**2+sig*(e+2)); v=v/v[0]
    train=floor*(1+eff)**-log_uniform(random,.02,1)+bias+.03*np.sqrt(lr)
    s = Series("l","min",v) if random.random()<.5 else Series("a","max",1-v*random.uniform(.1,.8))
    return Run("simulated",-1,(s,),cap,lr,train,np.full(cap,np.nan))
