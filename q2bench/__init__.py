"""Compare representation methods for pixel-based reinforcement learning."""
