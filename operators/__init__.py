"""Questions about an operator's own cluster."""
