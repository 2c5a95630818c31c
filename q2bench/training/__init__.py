"""One run: its loop, evaluation, replay and checkpoints."""
