"""Built-in environments, one to a file."""
