"""Versioned files that people type and that allocheck stores."""
