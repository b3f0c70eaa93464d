"""What a run leaves behind: the store of findings, and each way of showing them.

A command keeps its findings and its own record (recorder.py) in the output folder (store.py).
contents.py works out what there is to say of them, with events in words (words.py), what each step
changed (effects.py) and the trigger in words (triggers.py). terminal.py, markdown.py, junit.py and
html.py only lay that out, and publish.py writes the last three to `report/`.
"""
