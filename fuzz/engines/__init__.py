"""The three engines, which drive the generator: `random`, Hypothesis and Atheris."""
