"""Graph, link and node tasks: the examples, labels and scores that the verbs share."""
