"""From runs that are missing to their outcomes: batches, backends and workers."""
