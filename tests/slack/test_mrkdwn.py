import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.slack import mrkdwn


def converted(markdown):
    return "\n\n".join(mrkdwn.split(mrkdwn.convert(markdown)))


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# A **b**\r\n\r\n**bold** *it* ~~no~~ `a<b`", "*A b*\n\n*bold* _it_ ~no~ `a&lt;b`"),
        ("- a\n  - b\n- c\n\n3. x\n4. y", "• a\n    • b\n• c\n\n3. x\n4. y"),
        ("> q\n> r", "&gt; q\n&gt; r"),
        ("1. do\n   ```py\n   a = **b**\n   ```", "1. do\n\n```\na = **b**\n```"),
        ("|a|b|\n|-|-|\n|1|2|", "```\n|a|b|\n|-|-|\n|1|2|\n```"),
        ("[a > b](https://x.example/?a=1&b=2|c)", "<https://x.example/?a=1&amp;b=2%7Cc|a &gt; b>"),
        ("![](https://x.example/i.png)", "<https://x.example/i.png|https://x.example/i.png>"),
        ("[hi](!channel) [f](src/a.py)", "hi (!channel) f (src/a.py)"),
        ("<!channel> &lt;!here&gt; <@U1>", "&lt;!channel&gt; &lt;!here&gt; &lt;@U1&gt;"),
    ],
)
def test_markdown_becomes_slacks_markup(markdown, expected):
    assert converted(markdown) == expected


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("<@UB0T>: a &amp;&amp; b &lt; c &amp;lt;", "a && b < c &lt;"),
        ("fix <http://setup.py|setup.py> <@UB0T|bot>", "fix setup.py"),
        ("<@UB0T>\xa0clone <mailto:git@x.example|git@x.example>:a/b", "clone git@x.example:a/b"),
        ("<https://x.example/?a&amp;b> <https://y.example|docs>", "https://x.example/?a&b docs (https://y.example)"),
        ("ask <@U2> in <#C1|builds> <!here>", "ask @U2 in #builds @here"),
    ],
)
def test_a_message_becomes_what_was_typed(sent, typed):
    assert mrkdwn.plain(sent, "UB0T") == typed


pieces = ["<!channel>", "<@U1>", "&", "<", ">", "```", "`", "\n", "\n\n", " ", "😀", "word", "- ", "> ", "**", "|", "#"]
texts = st.lists(st.sampled_from([*pieces, "[a b](https://x.example)", "[a](!here)", "\\"]), max_size=120).map("".join)


@settings(max_examples=300)
@given(texts)
def test_no_part_is_too_long_or_holds_a_command(markdown):
    for part in mrkdwn.split(mrkdwn.convert(markdown), 80):
        assert part.strip()
        assert mrkdwn.size(part) <= 80
        assert not re.search("[<>]|&(?!amp;|lt;|gt;)", re.sub("<https://[^<>]*>", "", part))


@given(texts)
def test_output_is_split_with_nothing_lost_and_each_fence_closed(output):
    parts = mrkdwn.split([mrkdwn.code(output)], 60)
    inner = [re.fullmatch("```\n(.*)\n```", part, re.DOTALL)[1] for part in parts]
    assert not any("```" in text for text in inner)
    assert "".join(html.unescape("".join(inner)).replace("\u200b", "").split()) == "".join(output.split())
