from apps.core.problems import Problem


def unreadable(cause: str) -> Problem:
    return Problem(400, "unreadable_file", f"The file cannot be imported. {cause}")
