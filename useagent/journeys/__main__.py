"""Runs the parity matrix, and prints one line of JSON for each case. Its plan comes as JSON on stdin:

engine          what runs the prompts; `shell` unless given
engines_folder  where engines are installed
only            the names of the cases to run, if not all
live            a real model connection and a budget, in place of the scripted model
url, key        a server to check, with only the cases that are safe there; else a throwaway one is started
"""

import json
import sys

from useagent.journeys.matrix import chosen_cases, walk_all
from useagent.journeys.world import open_world


def main() -> int:
    plan, failures = json.load(sys.stdin), 0
    cases = chosen_cases(plan)
    with open_world(plan) as world:
        for result in walk_all(cases, world):
            failures += not result["passed"]
            print(json.dumps(result), flush=True)
    return 1 if failures else 0


sys.exit(main())
