from allocheck.nomad.records.evaluations import Evaluation

EVALUATION = Evaluation
