import sys

from graphgpt.cli import run

sys.exit(run())
