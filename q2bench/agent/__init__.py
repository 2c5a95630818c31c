"""SAC, and the one place where a method's objectives are optimised."""
