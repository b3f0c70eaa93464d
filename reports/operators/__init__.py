"""The answers of `audit`, `explain` and `what-if`: a file each for the terminal and for `--json`.

`common` has what those share, and `page` the HTML page of all three.
"""
