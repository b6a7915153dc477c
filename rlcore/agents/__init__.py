"""Built-in agents, one to a file."""
