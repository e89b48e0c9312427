"""Runs on each rank: commands in a row, so that the tests pay for one start. `STOP step` interrupts the next."""

import json
import os
import signal
import sys
from pathlib import Path

from graphgpt.cli import main
from graphgpt.training.loop import Trainer

step, stop_at = Trainer.step, None


def step_then_signal(trainer, batches):
    step(trainer, batches)
    if trainer.history.step == stop_at and os.environ["RANK"] == "1":
        signal.raise_signal(signal.SIGINT)


Trainer.step = step_then_signal
for command in json.loads(Path(sys.argv[-1]).read_text()):
    if command[0] == "STOP":
        stop_at = int(command[1])
    else:
        assert main([*sys.argv[1:-1], *command]) == (130 if stop_at else 0), command
        stop_at = None
