"""YAML files read into typed models, with each mistake given its line. Settings and rules are both such files."""
