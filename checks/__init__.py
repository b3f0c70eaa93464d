"""What judges: the rules, their witnesses, the judge, contracts, the model checker and planted
faults."""
