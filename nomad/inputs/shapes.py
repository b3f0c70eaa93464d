from allocheck.nomad.records.parsing import parse

shaped = parse
