import base64
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.engines.translate import translate
from apps.sandboxes.keeper.masked_frames import MaskedFrames
from apps.sandboxes.keeper.masking import MASK, Masker, Stream

SECRET = 'sk-é/"Zx81+qLm02 Vv77'
# Two letters, so that secrets often overlap each other and themselves.
words = st.text("xy", min_size=1, max_size=12)


def masker_of(forms):
    masker = Masker()
    masker.add(forms)
    return masker


def joined(text):
    return re.sub(f"({re.escape(MASK)})+", "#", text)


def slowly_masked(text, secrets):
    hidden = {at + n for s in secrets for at in range(len(text)) if text.startswith(s, at) for n in range(len(s))}
    return re.sub("#+", "#", "".join("#" if at in hidden else letter for at, letter in enumerate(text)))


@settings(max_examples=400)
@given(st.lists(words, min_size=1, max_size=3), st.lists(st.text("xy.", max_size=9), max_size=8))
def test_any_chunking_masks_what_a_slow_search_of_the_whole_would(secrets, chunks):
    masker, text = masker_of(secrets), "".join(chunks) + "."
    stream = Stream(masker)
    assert joined("".join(map(stream.feed, [*chunks, "."]))) == slowly_masked(text, secrets)
    assert joined(masker.mask(text)) == slowly_masked(text, secrets)


@settings(max_examples=400)
@given(st.lists(words, min_size=1, max_size=3), st.lists(st.tuples(words, st.booleans()), max_size=8))
def test_no_secret_comes_out_wherever_the_stream_is_flushed(secrets, steps):
    stream = Stream(masker_of(secrets))
    shown = "".join(stream.feed(chunk) + (stream.flush() if flush else "") for chunk, flush in steps)
    assert not any(secret in shown + stream.flush() for secret in secrets)


def update(name, **fields):
    message = {"method": "session/update", "params": {"update": {"sessionUpdate": name, **fields}}}
    return {"type": "acp", "message": message}


def say(text):
    return update("agent_message_chunk", content={"type": "text", "text": text})


def output(text, status="in_progress"):
    content = [{"type": "content", "content": {"type": "text", "text": text}}] if text else None
    return update("tool_call_update", toolCallId="t", status=status, content=content)


START = update("tool_call", toolCallId="t", title="look", status="in_progress")


def through(*frames, secret=SECRET):
    change, before = MaskedFrames(), json.dumps(frames)
    change.add(secret)
    kept = [each for frame in (*frames, {"type": "seal", "status": "completed"}) for each in change(frame)]
    assert json.dumps(frames) == before
    return kept


def texts(frames, kind):
    return "".join(data["text"] for found, data in translate({}, frames) if found == kind)


@pytest.mark.parametrize("cut", range(1, len(SECRET)))
def test_a_secret_split_anywhere_is_masked_in_every_kind_of_stream(cut):
    head, rest = f"<{SECRET[:cut]}", f"{SECRET[cut:]}>"
    noise = {"type": "stderr", "text": "noise"}
    assert texts(through(say(head), noise, say(rest)), "message.delta") == f"<{MASK}>"
    assert texts(through(START, output(head), output(head + rest, "completed")), "tool.output") == f"<{MASK}>"
    assert texts(through(START, output(head), output(rest, "completed")), "tool.output") == f"<{MASK}>"
    pipes = (("stderr", head), ("stdout", "not JSON\n"), ("stderr", rest))
    errors = through(*({"type": "stderr", "pipe": pipe, "text": text} for pipe, text in pipes))
    assert "".join(frame["text"] for frame in errors if frame.get("pipe") == "stderr") == f"<{MASK}>"
    metas = [{"terminal_output_delta": {"data": text}} for text in (head, rest)]
    *deltas, _ = through(*(update("tool_call_update", toolCallId="t", _meta=meta) for meta in metas))
    sent = [frame["message"]["params"]["update"]["_meta"]["terminal_output_delta"]["data"] for frame in deltas]
    assert "".join(sent) == f"<{MASK}>"


def test_text_that_only_starts_like_a_secret_arrives_whole_and_in_order():
    kept = through(say("the tasks"), START, output("two disks"), output("", "completed"), say("thanks"))
    shown = [data.get("text", "|") for _, data in translate({}, kept)]
    assert "".join(shown) == "the tasks|two disks|thanks"


def test_a_description_never_leaks_into_the_output_and_a_moved_window_never_shows_half_a_secret():
    pending = update("tool_call", toolCallId="t", title="look", status="pending")
    assert texts(through(pending, output("Runs tests", None), output("ok", "completed")), "tool.output") == "ok"
    moved = through(START, output(f"a {SECRET[:-2]}"), output("...later", "completed"))
    assert texts(moved, "tool.output") == f"a {MASK}...later"


@pytest.mark.parametrize("before", ["", "u:", "user:x", "user"])
def test_common_encodings_are_masked(before):
    encoded = base64.b64encode(f"{before}{SECRET}\n".encode()).decode()
    shown = texts(through(say(f"{encoded} {json.dumps(SECRET)} {quote(SECRET)}")), "message.delta")
    assert re.fullmatch(r'\S{0,9}#\S{0,5} "#" #', joined(shown))


def test_a_key_of_many_lines_is_masked_with_other_line_ends():
    key = "-----BEGIN KEY-----\nAAAAB3NzaC1yc2EAAAADAQAB\n-----END KEY-----\n"
    assert "AAAA" not in texts(through(say(key.replace("\n", "\r\n")), secret=key), "message.delta")


def test_a_secret_that_was_cut_short_is_masked():
    title = {"type": "event", "kind": "tool.started", "data": {"tool_id": "t", "title": f"echo {SECRET[:-3]}…"}}
    seal = {"type": "seal", "failure": {"code": "engine_exited", "message": f"Status 1. {SECRET[3:]} {SECRET[:-2]}"}}
    shown, sealed, _ = through(title, seal)
    assert (shown["data"]["title"], sealed["failure"]["message"]) == (f"echo {MASK}…", f"Status 1. {MASK} {MASK}")


def test_the_rest_of_a_secret_is_masked_when_the_engine_lost_its_start():
    rest = update("tool_call_update", toolCallId="t", _meta={"terminal_output_delta": {"data": f"{SECRET[5:]}>"}})
    assert texts(through(START, rest), "tool.output") == f"{MASK}>"


def test_keys_and_numbers_of_a_call_are_masked():
    call = {"type": "call", "number": 1, "name": "save", "arguments": {"73914628": [73914628, "pin 73914628"]}}
    assert through(call, secret="73914628")[0]["arguments"] == {MASK: [MASK, f"pin {MASK}"]}


@pytest.mark.parametrize("word", ["completed", "status", "message", "content", "update"])
def test_a_secret_that_is_a_word_of_the_protocol_breaks_nothing(word):
    events = list(translate({}, through(START, output(f"a {word}.", "completed"), secret=word)))
    assert [data.get("text") or data.get("status") for _, data in events[1:]] == [f"a {MASK}.", "completed"]
