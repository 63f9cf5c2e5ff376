"""Client and agent loop for fleetlog's shared records."""

from ._agent import Agent, Context, Fields
from ._client import ApiError, Client, Write
from ._run import run, run_once

__all__ = ["Agent", "ApiError", "Client", "Context", "Fields", "Write", "run", "run_once"]
