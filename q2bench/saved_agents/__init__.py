"""Saved agents: scoring them on other backgrounds, and looking at their latents."""
