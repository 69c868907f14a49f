"""UseAgent: a control plane for coding agents, whose runs survive crashes."""
