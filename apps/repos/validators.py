"""Checks of an environment's fields, shared by the API and the admin."""

import re
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError

VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
MAX_VARIABLE_BYTES = 100_000  # Linux refuses one of over 128 KiB.


def check_texts(values: Any) -> None:
    if not isinstance(values, list) or not all(isinstance(each, str) and each.strip() for each in values):
        raise ValidationError('Give a list of texts, such as ["one", "two"].')
    if len(values) > 100:
        raise ValidationError("Give at most 100.")


def check_names(names: Any) -> None:
    check_texts(names)
    if bad := [name for name in names if not VARIABLE.fullmatch(name)]:
        raise ValidationError(f"{bad[0]!r} cannot name a variable. Use letters, digits and underscores.")


def check_variables(variables: Any) -> None:
    if not isinstance(variables, dict) or not all(isinstance(value, str) for value in variables.values()):
        raise ValidationError('Give an object whose values are texts, such as {"CI": "1"}.')
    check_names(list(variables))
    if long := [name for name, value in variables.items() if len(value.encode()) > MAX_VARIABLE_BYTES]:
        raise ValidationError(f"{long[0]} is longer than {MAX_VARIABLE_BYTES:,} bytes.")


def check_lock_files(patterns: Any) -> None:
    check_texts(patterns)
    if bad := [each for each in patterns if each.startswith("/") or ".." in each.split("/")]:
        raise ValidationError(f"{bad[0]} is outside the workspace.")


def check_folders(folders: Any) -> None:
    check_texts(folders)
    for folder in folders:
        approved_folder(folder)


def approved_folder(folder: str) -> Path:
    """Where the folder really is. Its links are followed first, so that none leads out of what was approved."""
    if not folder.startswith("/") or ".." in folder.split("/"):
        raise ValidationError(f"{folder} is not a full path.")
    real = Path(folder).resolve()
    if not any(real.is_relative_to(Path(each).expanduser().resolve()) for each in settings.HOST_FOLDERS):
        raise ValidationError(f"{folder} is not approved. The operator approves folders in USEAGENT_HOST_FOLDERS.")
    if real.is_relative_to(settings.HOME) or settings.HOME.is_relative_to(real):
        raise ValidationError(f"{folder} overlaps the server's data folder, which no sandbox may see.")
    if not real.is_dir():
        raise ValidationError(f"{folder} is not a folder on the server.")
    return real
