"""The verbs: the only place where data, models, objectives and the loop are wired together."""
