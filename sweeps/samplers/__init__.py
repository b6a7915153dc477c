"""Samplers choose cells and how many seeds each gets.

A sampler is a generator. It yields a plan that includes its earlier ones, and is sent the stored runs once all of
that plan's are among them. It depends only on the study and on those runs' outcomes, so a resumed sweep replays it.
"""
