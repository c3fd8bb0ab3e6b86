"""Transformers that return a data frame of the same library as their input."""

from .base import BaseFrameTransformer
from .dummies import DummyEncoder
from .group_median import GroupMedianImputer
from .imputers import MeanImputer, MostFrequentImputer

__all__ = ["BaseFrameTransformer", "DummyEncoder", "GroupMedianImputer", "MeanImputer", "MostFrequentImputer"]
