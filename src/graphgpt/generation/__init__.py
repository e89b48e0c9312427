"""New graphs from trained models."""
