"""Git for a sandbox, as the keeper does it: addresses, what the relay allows, and the programs that run inside."""
