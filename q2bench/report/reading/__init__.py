"""From results folders and score files to each run's curve."""
