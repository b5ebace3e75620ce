"""Compaction for an agent loop that sends its whole history with every request."""

from jevfold.hosts.loop.compactor import Compactor

__all__ = ["Compactor"]
