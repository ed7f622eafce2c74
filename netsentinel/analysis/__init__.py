"""Running the pipeline on inputs that end."""
