"""Actor-critics for a method to ride on. Each file is one, and `agent.backbone` takes the file's name."""
