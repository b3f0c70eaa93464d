"""Playing a scenario on a server that allocheck started.

Each step sends an event (`sender.py`, `clients.py`), waits until the server is at rest (`rest.py`,
`background.py`), and reads the cluster (`reader.py`) and the log (`incidents.py`). For a report,
`explanation.py` tells the step in the server's own terms.
"""
