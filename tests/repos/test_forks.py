from tests.storage.looking import save


def test_a_fork_keeps_the_checkout_and_its_changes_and_does_not_clone_again(user, repo):
    first = user.run("echo more >> a.txt", repos=[repo.url])
    fork = user.wait(user.post(f"/checkpoints/{save(user, first, 'pause')['id']}/fork", prompt="echo new > c.txt"))
    assert fork["status"] == "completed"
    assert not [event for event in user.events(fork, "tool.started") if "Cloning" in event["data"]["title"]]
    patch = user.http.get(f"/threads/{fork['thread_id']}/diff").text
    assert "+more" in patch
    assert "+new" in patch
