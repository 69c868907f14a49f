"""The keeper: one process per live thread. It owns the sandbox and the journal, and outlives the backend."""
