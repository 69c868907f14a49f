from apps.sandboxes.keeper.outcome import Failure


class Refusal(Failure):
    """Work in the sandbox could not be done. In a tool it goes back to the agent; before a turn it fails the run."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__("setup_failed", message)
        self.code = code
