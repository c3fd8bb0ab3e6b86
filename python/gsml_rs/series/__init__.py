"""The experiments of the series *Getting Started Machine Learning*, with their published settings."""

from .experiments import EXPERIMENTS

__all__ = ["EXPERIMENTS"]
