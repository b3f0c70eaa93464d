"""The optimised scheduler. It behaves as the reference does and shares none of its logic."""
