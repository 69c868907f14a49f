import json
import shlex
import subprocess

import pytest

from apps.desktop.doctor import checks
from apps.engines import inside
from tests.gateway import answers, call, errors
from tests.tools import gate, workspace

PAGE = """<!doctype html><meta charset=utf-8><title>Ours</title><body style="margin:0;background:#f00">
<form action=sent><input name=said style="width:100%;height:300px"></form>"""
PYTHON = f"LD_LIBRARY_PATH={inside.PYTHON}/lib {inside.PYTHON}/bin/python3"
SERVE = f"""
cat > index.html <<'END'
{PAGE}
END
: > log
{PYTHON} -um http.server 8123 --bind 127.0.0.1 > log 2>&1 &
until grep -q Serving log; do sleep 0.05; done
"""
OPEN, RECORD = call("desktop_open", url="localhost:8123"), call("desktop_record", action="start", title="Demo")
ASK_OVER_MCP = f"""
import json, urllib.request
asked = dict(id=1, method="tools/call", params=dict(name="desktop_screenshot"))
answer = urllib.request.urlopen("{inside.DESK_URL}/mcp", json.dumps(asked).encode()).read()
image = json.loads(answer.rpartition(b"data: ")[2])["result"]["content"][1]
print(image["type"], image["mimeType"], image["data"][:5])
"""


def lower_half_is_red(user, url, tmp_path):
    """In the last frame of a picture or a video."""
    (file := tmp_path / "seen").write_bytes(user.http.get(url).content)
    one_pixel = ["-vf", "crop=100:100:600:600,scale=1:1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    red, green, blue = subprocess.check_output(["ffmpeg", "-v", "error", "-i", file, *one_pixel])[-3:]
    return red > 200 and green < 60 and blue < 60


def recording_of(user, run, tmp_path):
    [video] = [each for each in user.get(f"/runs/{run['id']}/artifacts")["results"] if each["preview"] == "video"]
    assert lower_half_is_red(user, video["url"], tmp_path)
    probed = json.loads(
        subprocess.check_output(["ffprobe", "-v", "error", "-show_streams", "-of", "json", tmp_path / "seen"])
    )
    [stream] = probed["streams"]
    assert (stream["codec_name"], stream["width"], float(stream["duration"]) > 0) == ("h264", 1280, True)
    return video


def test_doctor_names_what_is_missing(tmp_path, settings):
    settings.PROVIDER = "bubblewrap"
    (tmp_path / "ffmpeg").touch(0o755)
    assert next(checks(str(tmp_path))).detail.endswith("apt-get install xvfb xdotool chromium")
    assert next(checks()).status == "ok"
    settings.PROVIDER = "container"
    assert "image needs" in next(checks(str(tmp_path))).detail


def test_bad_input_is_refused_before_any_desktop_starts(user):
    said = errors(user, call("desktop_click", x=1280, y=0), call("desktop_key", key="a exec sh"), "ls /tmp/.X*-lock")
    assert [line.split(":")[1].strip() for line in said[:2]] == ["input.x", "input.key"]
    assert "No such file" in said[2]


@pytest.mark.journey
def test_an_agent_uses_a_page_that_it_serves_and_is_seen_doing_it(stack, user, tmp_path):
    steps = [
        *(OPEN, RECORD, call("desktop_click", x=300, y=250), call("desktop_type", text="-néÉ中 1!")),
        "DISPLAY=:99 xdotool keydown x sleep 1 keyup x",  # As slowly as a busy machine may type it.
        *(call("desktop_key", key="BackSpace"), call("desktop_scroll", direction="down")),
        *(call("desktop_screenshot", path="shots/a.png"), call("desktop_record", action="stop")),
        *(call("desktop_type", text="\n"), "until grep sent log; do sleep 0.05; done", OPEN),
        call("publish_artifact", path="shots/a.png"),
    ]
    run = user.wait(user.submit(SERVE + " && ".join(steps), limits={"timeout_seconds": 180}), 200)
    assert answers(run)[0] == {"url": "http://localhost:8123/", "title": "Ours", "loaded": True}
    assert "GET /sent?said=-n%C3%A9%C3%89%E4%B8%AD+1%21 " in run["result"]
    assert lower_half_is_red(user, answers(run)[-1]["url"], tmp_path)
    assert recording_of(user, run, tmp_path)["title"] == "Demo"
    views = [event["data"]["url"] for event in user.events(run, "screen.updated")]
    assert len(set(views)) > 1 and lower_half_is_red(user, stack.url + views[-1], tmp_path)
    assert user.events(run, "warning") == []
    bad = [
        call("desktop_open", url="localhost:8124"),
        call("desktop_key", key="Nothing"),
        call("desktop_record", action="stop"),
    ]
    said = errors(user, *bad, thread_id=run["thread_id"])
    assert [cause in line for cause, line in zip(("REFUSED", "Nothing", "not_recording"), said, strict=True)] == [
        True
    ] * 3


@pytest.mark.journey
def test_a_recording_outlasts_a_backend_sigkill_and_a_cancel(stack, user, tmp_path):
    run = user.submit(f"{SERVE}{OPEN} && {RECORD} && echo rolling && {gate('go')} && echo still && sleep 600")
    user.wait_for_output(run, "rolling")
    stack.restart()
    (workspace(stack, run) / "go").touch()
    user.wait_for_output(run, "still")
    user.post(f"/runs/{run['id']}/cancel")
    assert user.wait(run)["status"] == "cancelled"
    recording_of(user, run, tmp_path)
    again = user.reply(run, f"{SERVE}{OPEN} && {RECORD}")
    assert again["status"] == "completed"
    recording_of(user, again, tmp_path)


def test_over_mcp_a_screenshot_is_an_image(user):
    assert user.run(f"{PYTHON} -c {shlex.quote(ASK_OVER_MCP)}")["result"] == "image image/png iVBOR\n"
