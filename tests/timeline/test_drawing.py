"""The page's own logic, run in the browser."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.events.fold import Fold
from tests.timeline.browser import new_page
from useagent.journeys.stack import until

pytestmark = pytest.mark.journey


@pytest.fixture(scope="module")
def call(browser, shared_stack):
    """Runs the body of a function that has a module's exports as `m`, an empty element as `box`, and `given`."""
    stack = shared_stack.wait_ready() if shared_stack.running else shared_stack.start()
    page = new_page(browser, stack.url, [])
    page.goto("/login")
    start = "const m = await import(`/static/timeline/${name}.js`), box = document.createElement('div');"
    return lambda name, body, given: page.evaluate(f"async ([name, given]) => {{ {start} {body} }}", [name, given])


def markdown(call, *chunks):
    body = "const draw = m.growingMarkdown(box); let all = ''; for (const c of given) draw(all += c);"
    return call("markdown", f"{body} return box.innerHTML", list(chunks))


PIECES = [
    "\n",
    "\n\n",
    "\r\n",
    "\r",
    "- ",
    "1",
    ". ",
    "a",
    "**",
    "```",
    "> ",
    "| a |",
    "|-|",
    "# ",
    "    ",
    "===",
    "[a]: b",
]


@given(st.lists(st.sampled_from(PIECES), min_size=10, max_size=60))
def test_markdown_drawn_piece_by_piece_equals_markdown_drawn_whole(call, chunks):
    assert markdown(call, *chunks) == markdown(call, "".join(chunks))


@pytest.mark.parametrize(
    ("text", "drawn"),
    [
        ("<img src=x> &amp;", "<p>&lt;img src=x&gt; &amp;</p>"),
        ("[a](javascript:b)", "<p>[a](javascript:b)</p>"),
        ("[a](/logout)", "<p><span>a</span></p>"),
        ("![a](https://b.test/c)", '<p><a href="https://b.test/c" target="_blank" rel="noreferrer">a</a></p>'),
        ("main.py", "<p>main.py</p>"),
        ("# a\n3. b", '<h2>a</h2><ol start="3"><li>b</li></ol>'),
    ],
)
def test_markdown_brings_no_markup_image_or_odd_link(call, text, drawn):
    assert markdown(call, text) == drawn


@pytest.mark.parametrize(
    ("output", "drawn"),
    [
        ("\x1b[1;31ma\x1b[22mb\x1b[mc", '<span class="bold red">a</span><span class="red">b</span>c'),
        ("\x1b[38;5;46ma\x1b[38;2;0;0;250mb", '<span class="green">a</span><span class="blue">b</span>'),
        ("10%\r50%\r\x1b[K100%\r\nnext\r\n", "100%\nnext\n"),
        ("\x1b]8;;http://a.test\x1b\\link\x1b]8;;\x07\x1b(B\x1b[?25l\x07", "link"),
        ("cut \x1b[3", "cut "),
    ],
)
def test_terminal_output(call, output, drawn):
    assert call("ansi", "box.append(m.terminalText(given)); return box.innerHTML", output) == drawn


def test_a_diff_keeps_lines_that_look_like_its_headers(call):
    diff = "--- a\n+++ a\n@@ -7,2 +7,2 @@\n same\n--- comment\n+++i\n\\ No newline at end of file\n"
    lines = call("diff", "return m.readDiff(given).slice(1).map(Object.values)", diff)
    assert lines == [["same", 7, "same"], ["removed", 8, "-- comment"], ["added", 8, "++i"]]


def test_a_patch_says_which_files_were_left_out(call):
    body = "return m.filesOf(given).map(part => part.querySelector('.title')?.textContent ?? part.textContent)"
    assert call("steps", body, "# Left out: .env\ndiff --git a/a b/a\n") == ["Left out: .env\n", "a"]


def coloured(call, name, body, given, last):
    """Draws into `box` on the page, waits for the token `last`, and returns all the text and each token."""
    call(name, f"document.body.replaceChildren(box); {body}", given)
    look = "return [document.body.textContent, [...document.querySelectorAll('span')].map(TOKEN)]"
    look = look.replace("TOKEN", "span => `${span.className.slice(5)} ${span.textContent}`")
    until(lambda: last in call(name, look, None)[1], what=last)
    return call(name, look, None)


def test_code_is_coloured_as_it_grows_and_stays_text(call):
    code = 'a = "<b>&amp;😀" # <span class="x">\nreturn 1\n'
    body = "window.draw = m.growingMarkdown(box); draw(given)"
    text, tokens = coloured(call, "markdown", body, f"```Python title\n{code}", "number 1")
    assert (text, tokens) == (code, ['string "<b>&amp;😀"', 'comment # <span class="x">', "keyword return", "number 1"])
    grown = call("markdown", "draw(given); return document.querySelectorAll('span').length", f"```python\n{code}if")
    assert grown == len(tokens)


def test_each_side_of_a_diff_is_coloured_whole_and_keeps_its_marks(call):
    diff = '@@ -1,3 +1,3 @@\n """\n-if a\n+if b\n """\n@@ -9 +9 @@\n-pass\n'
    body = "box.append(m.drawDiff('src/a.b/c.py', m.readDiff(given)))"
    _, tokens = coloured(call, "diff", body, diff, "string a")
    assert tokens == [*(f"string {part}" for part in ('"""', "if ", "a", "if ", "b", '"""')), "keyword pass"]
    assert call("diff", "return [...document.querySelectorAll('mark')].map(m => m.textContent)", None) == ["a", "b"]


@pytest.mark.parametrize(("line", "coloured_lines"), [("del", 1999), ("del" + " " * 996, 100)])
def test_only_the_start_of_a_huge_diff_is_coloured(call, line, coloured_lines):
    body = "box.append(m.drawDiff('a.py', m.readDiff(given)))"
    text, tokens = coloured(call, "diff", body, "@@ -0,0 +1 @@\n" + f"+{line}\n" * 2500, "keyword del")
    assert (text.count("del"), len(tokens)) == (2500, coloured_lines)


@pytest.mark.thorough
def test_code_that_is_too_slow_or_unknown_stays_plain_and_holds_nothing_up(call):
    """The C++ grammar takes time by the square of a word's length."""
    fences = {"js": "null", "nonesuch": "null", "cpp": "a" * 99_000 + " return"}
    answer = "".join(f"```{language}\n{code}\n```\n" for language, code in fences.items())
    _, tokens = coloured(call, "markdown", "m.growingMarkdown(box)(given)", answer, "literal null")
    assert tokens == ["literal null"]


def test_usage_is_summed_and_an_unknown_price_is_left_out(call):
    known, unknown = {"total_tokens": 12_000, "cost_usd": 0.256}, {"total_tokens": 400, "cost_usd": None}
    said = call("format", "return given.map(m.spending)", [[known, unknown], [unknown], [{}]])
    assert said == ["12.4K tokens · $0.26", "400 tokens", ""]


texts = st.builds(str.__mul__, st.sampled_from(["a", "b\n", "😀"]), st.sampled_from([1, 3, 5000]))
tools = st.sampled_from(["x", "y"])
events = st.one_of(
    st.tuples(st.sampled_from(["message.delta", "reasoning.delta"]), st.fixed_dictionaries({"text": texts})),
    st.tuples(st.just("tool.output"), st.fixed_dictionaries({"tool_id": st.just("x"), "text": texts})),
    st.tuples(st.sampled_from(["tool.started", "tool.finished"]), st.fixed_dictionaries({"tool_id": tools})),
    st.tuples(st.sampled_from(["usage.updated", "warning"]), st.fixed_dictionaries({"n": st.integers(0, 9)})),
)


@given(st.lists(events, min_size=5, max_size=25))
def test_a_folded_transcript_shows_the_same_as_its_events(call, drafts):
    log = [{"cursor": n, "kind": kind, "at": "", "data": data} for n, (kind, data) in enumerate(drafts, 1)]
    fold = Fold([])
    for event in log:
        fold.add(event)
    items = fold.items()
    body = """
        const transcript = new m.Transcript();
        for (const event of given) transcript.add(event);
        const shown = (block) => [block.type, block.data, block.type === "tool" ? m.outputOf(block) : block.text];
        return [transcript.latest, [...transcript.blocks.values()].map(shown)];
    """
    assert fold.truncated or call("transcript", body, items) == call("transcript", body, log)
