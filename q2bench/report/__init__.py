"""From the runs' records to statistics, figures and a page."""
