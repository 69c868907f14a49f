"""Small facts that one keeper leaves for the thread's next. The sandbox cannot reach them."""

import json
from pathlib import Path
from typing import Any


class Notes:
    def __init__(self, thread_folder: str) -> None:
        self.folder = Path(thread_folder, "notes")

    def read(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def write(self, name: str, value: Any) -> None:
        draft = self.folder / f"{name}.new"
        draft.write_text(json.dumps(value))
        draft.replace(self.folder / name)
