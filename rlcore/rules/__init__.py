"""Convergence rules: when has a run learned its task?"""
