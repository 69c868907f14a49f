from tests.engines.conftest import model

__all__ = ["model"]
