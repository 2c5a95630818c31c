"""A suite's runs, planned against what is on disk and trained in parallel processes."""
