"""What a model is trained to do. An objective owns its collation and its extra parameters."""
