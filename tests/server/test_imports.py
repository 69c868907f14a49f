import subprocess
import sys

from tests import environment

ON_FIRST_USE = {
    *("aiohttp", "boto3", "cronsim", "docx", "genai_prices", "markdown_it"),
    *("openpyxl", "pptx", "reportlab", "slack_sdk", "standardwebhooks", "httpx", "jsonschema"),
}


def test_the_web_process_starts_without_the_libraries_that_few_requests_need():
    command = [sys.executable, "-c", "import sys, useagent.asgi; print(*sys.modules)"]
    loaded = subprocess.run(command, cwd=environment.ROOT, capture_output=True, text=True, check=True).stdout.split()
    assert "apps.workpieces.api" in loaded and ON_FIRST_USE.isdisjoint(loaded), ON_FIRST_USE & set(loaded)
