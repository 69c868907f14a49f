"""useagent-tool NAME [JSON]: call a gateway tool and print its result. With `-`, the JSON is read from stdin.

With no name, list the tools.
"""

import json
import sys
from http.client import HTTPConnection
from urllib.parse import quote

DESK = "127.0.0.1:7411"


def main(name: str = "", arguments: str = "{}", *extra: str) -> str | None:
    if extra or name.startswith("-"):
        return __doc__
    desk = HTTPConnection(DESK)
    body = sys.stdin.buffer.read() if arguments == "-" else arguments.encode(errors="replace")
    desk.request("POST" if name else "GET", f"/tools/{quote(name, safe='')}", body if name else None)
    answer = json.load(desk.getresponse())
    if "error" in answer:
        return f"{answer['error']['code']}: {answer['error']['message']}"
    print(json.dumps(answer["result"]))
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
