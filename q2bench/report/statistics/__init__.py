"""From curves to scores, intervals and verdicts."""
