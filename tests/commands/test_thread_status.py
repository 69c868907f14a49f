from tests.gateway import call


def test_a_thread_ends_with_a_run_that_called_a_tool(user):
    run = user.run(call("recall", query="anything"))
    assert user.get(f"/threads/{run['thread_id']}")["thread"]["status"] == run["status"] == "completed"
