"""The judge, findings, their file formats, and the catalogue of known faults."""
