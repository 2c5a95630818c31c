"""From a YAML suite to frozen run specs."""
