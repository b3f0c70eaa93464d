"""Mutation of the rules: a rule's condition, weakened, must fail a test."""
