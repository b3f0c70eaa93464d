"""What a scheduler promises: data types, events, rules and a reference scheduler. No I/O."""
