"""Generation by local expansion."""

from graphgpt.options.base import Options


class ExpansionOptions(Options):
    pass
