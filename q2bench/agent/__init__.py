"""The one place where a backbone's and a method's objectives are optimised."""
