"""What `serve` and `proxy` share: who may ask, how much may wait, metrics, the log and stopping.

This file imports nothing, so that a worker loads no web framework.
"""
