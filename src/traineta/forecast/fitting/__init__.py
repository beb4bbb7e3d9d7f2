"""Fits the model that the learned forecaster runs on."""
