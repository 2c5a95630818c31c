"""From findings to figures, tables and the page."""
