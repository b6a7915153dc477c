"""A results folder: the plan of its study, and the Parquet shards that record its runs."""
