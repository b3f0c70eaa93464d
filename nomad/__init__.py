"""A real Nomad server as a target: releases, the process, virtual nodes and translation."""
