"""Fixed places inside every sandbox."""

WORKSPACE = "/workspace"
HOME = "/home/agent"
ROOT = "/opt/useagent"
ENGINES = f"{ROOT}/engines"
TOOLS = f"{ROOT}/bin"
PYTHON = f"{ROOT}/python"
#: The keeper's HTTP server, as the sandbox sees it.
DESK_PORT = 7411
DESK_URL = f"http://127.0.0.1:{DESK_PORT}"
ENVIRONMENT = {
    "PATH": f"{HOME}/.local/bin:{TOOLS}:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin",
    "HOME": HOME,
    "USER": "agent",
    "LANG": "C.UTF-8",
}
