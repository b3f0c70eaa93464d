"""The schedulers that the judge can be given, and how a command line chooses one."""
