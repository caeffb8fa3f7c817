"""Runs a user's program as a child process, with every Python process in it recorded."""

from tf_retracing.launch.piped_input import PipedInput
from tf_retracing.launch.recorded_run import run_recorded
from tf_retracing.launch.target import Target, find_target
from tf_retracing.launch.unattended import Ending, run_unattended

__all__ = ["Ending", "PipedInput", "Target", "find_target", "run_recorded", "run_unattended"]
