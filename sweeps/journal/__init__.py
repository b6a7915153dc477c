"""The Optuna view of a results folder: a trial for each cell, in a journal, a team's database and a dashboard."""
