"""From a TOML file or a dict to a checked `Study`."""
