"""Rescheduling."""
