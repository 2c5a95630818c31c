"""The processes that train runs, and who may write to each run."""
