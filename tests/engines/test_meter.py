import json

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.sandboxes.keeper.meter import Reading, cost
from apps.spend.prices import price_list

COUNTS = {"input": 600, "cache_read": 400, "cache_write": 0, "cache_write_1h": 0, "output": 70}
ANSWERS = {
    "anthropic": [
        {"message": {"usage": {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 1}}},
        {"delta": {"text": 'It says "usage" and "error".'}},
        {"usage": {"input_tokens": None, "output_tokens": 70}},
    ],
    "chat": [
        {"choices": [], "usage": None},
        {"usage": {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 400}, "completion_tokens": 70}},
    ],
    "responses": [
        {"response": {"usage": None, "error": None}},
        {
            "response": {
                "usage": {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 70}
            }
        },
    ],
    "google": [
        {"usageMetadata": {"promptTokenCount": 1000, "cachedContentTokenCount": 400, "thoughtsTokenCount": 20}},
        {"usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 50}},
    ],
}
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["usage", "message", "response", "error", "input_tokens", "cache_creation"]), inner
        )
    ),
)


def stream(events, newline="\n"):
    return "".join(f"data: {json.dumps(event)}{newline}{newline}" for event in events).encode()


@given(st.sampled_from(list(ANSWERS)), st.integers(1, 200), st.sampled_from(["\n", "\r\n"]))
def test_each_api_gives_the_same_count_however_its_stream_is_split(api, size, newline):
    reading, data = Reading(0, streamed=True), stream(ANSWERS[api], newline)
    for start in range(0, len(data), size):
        reading.add(data[start : start + size])
    assert (reading.close(), reading.exact, reading.error) == (COUNTS, True, None)


def test_an_answer_that_is_not_streamed_is_counted():
    reading = Reading(0, streamed=False)
    reading.add(json.dumps(ANSWERS["google"], indent=2).encode())
    assert reading.close() == COUNTS


def test_a_server_that_reports_nothing_is_estimated():
    reading = Reading(4000, streamed=True)
    reading.add(stream([{"choices": []}] * 7))
    assert (reading.close(), reading.exact) == (dict.fromkeys(COUNTS, 0) | {"input": 1000, "output": 7}, False)


def test_an_error_inside_a_stream_is_noticed():
    reading = Reading(0, streamed=True)
    reading.add(stream([{"type": "error", "error": {"message": "Overloaded"}}]))
    assert reading.error == "Overloaded"


@given(st.lists(JSON, max_size=4), st.binary(max_size=20))
def test_no_answer_breaks_the_meter_or_counts_below_zero(events, noise):
    reading = Reading(0, streamed=True)
    reading.add(stream(events) + b'data: "usage' + noise)
    assert all(0 <= count < 2**40 for count in reading.close().values())


MODELS = [("anthropic", "claude-sonnet-4-5-20250929"), ("openai", "gpt-6.2-sol"), ("google", "gemini-2.5-pro")]


@given(st.sampled_from(MODELS), st.fixed_dictionaries(dict.fromkeys(COUNTS, st.integers(0, 120_000))))
def test_the_keeper_s_price_is_the_library_s(choice, tokens):
    provider, name = choice
    written = tokens["cache_write"] + tokens["cache_write_1h"]
    usage = genai_prices.Usage(
        input_tokens=tokens["input"] + tokens["cache_read"] + written,
        cache_read_tokens=tokens["cache_read"],
        cache_write_tokens=written,
        cache_write_1h_tokens=tokens["cache_write_1h"],
        output_tokens=tokens["output"],
    )
    expected = float(genai_prices.calc_price(usage, name, provider_id=provider).total_price)
    assert cost(price_list(provider, "", "another-model"), name, tokens) == pytest.approx(expected)


def test_a_model_that_is_not_listed_has_no_price():
    assert cost(price_list("openai", "", "mystery"), "mystery", COUNTS) is None
