def test_a_shell_run_gives_its_output_and_result(user):
    run = user.run("echo hello; echo there >&2")
    assert (run["status"], run["result"]) == ("completed", "hello\nthere\n")
    assert user.event(run, "run.sealed") == {"complete": True}
    kinds = list(dict.fromkeys(event["kind"] for event in user.events(run) if event["kind"] != "run.reconciling"))
    assert kinds == [
        *("run.accepted", "run.started", "tool.started", "tool.output", "tool.finished"),
        *("run.finished", "run.sealed"),
    ]


def test_a_reply_finds_the_workspace_and_home_as_they_were(user):
    first = user.run("echo one > file; echo two > ~/file")
    assert user.reply(first, "pwd; cat file ~/file")["result"] == "/workspace\none\ntwo\n"


def test_the_gateway_names_an_unknown_tool(user):
    run = user.run("useagent-tool nothing '{}'")
    assert run["failure"]["code"] == "exit_status"
    assert "unknown_tool" in run["result"]


def test_any_acp_agent_can_be_an_engine_and_lives_from_turn_to_turn(user):
    first = user.run("word = 'plum'; say('a'); tool('look', 'seen'); say('b'); say('c')", engine=user.add_puppet())
    assert (first["status"], first["result"], user.output(first)) == ("completed", "bc", "seen")
    assert user.reply(first, "say(f'{word} {ask(word)}')")["result"] == "plum True"


def test_a_run_goes_on_through_a_backend_sigkill(stack, user):
    run = user.submit("echo before; sleep 1; echo after")
    user.wait_for_output(run, "before")
    stack.restart()
    assert user.wait(run)["result"] == "before\nafter\n"


def test_the_gateway_lists_its_tools(user):
    assert user.run("useagent-tool")["result"].startswith("[")
