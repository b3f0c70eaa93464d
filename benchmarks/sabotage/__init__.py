"""Sabotage: take sound steps of the reference, damage the outcome, and ask if any rule objects."""
