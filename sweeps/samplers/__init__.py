"""Samplers choose cells and how many seeds each gets.

A sampler is a generator. It yields a plan that includes its earlier ones, and is sent a function that gives the
outcomes of that plan's runs. It depends on nothing else, so a resumed sweep replays it from the stored runs.
"""
