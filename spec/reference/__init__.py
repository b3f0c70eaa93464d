"""The reference scheduler: `propose` and `commit`, repeated until rest."""
