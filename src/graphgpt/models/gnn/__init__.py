"""Message-passing baselines. Only `layers` and `encoder` import PyG, which takes seconds."""
