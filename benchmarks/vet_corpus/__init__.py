"""Writing the vetted corpus, which a gate plays."""
