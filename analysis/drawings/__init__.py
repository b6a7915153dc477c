"""Pictures of a single run. Plain data goes in, and Matplotlib figures come out."""
