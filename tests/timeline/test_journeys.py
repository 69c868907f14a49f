import os
import signal

import pytest
from playwright.sync_api import expect

from tests.timeline.browser import PASSWORD, assert_equals_a_fresh_load, button, eventually, join, send
from tests.tools import gate, keeper_pid, kill_keeper, workspace
from useagent.journeys.stack import until

pytestmark = pytest.mark.journey


def test_sign_in_start_a_thread_reply_and_sign_out(visitor, user):
    page = visitor
    name = join(page, user, "member")
    page.goto("/account")
    button(page, "Sign out").click()
    page.goto("/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No threads yet")).to_be_visible()

    page.get_by_label("Task").fill(r"echo kept > note; printf '\033[31mred\033[0m <b>plain</b>'")
    button(page, "Start").dblclick()
    expect(page.locator(".terminal")).to_have_text("red <b>plain</b>")
    expect(page.locator(".terminal .red")).to_have_text("red")
    send(page, "cat note")
    expect(page.locator(".terminal").nth(1)).to_have_text("kept")
    expect(page.locator("#status")).to_have_text("Completed")
    assert len(user.get("/runs")["results"]) == 2
    assert_equals_a_fresh_load(page)

    other_tab = page.context.new_page()
    other_tab.goto("/account")
    button(other_tab, "Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_submission_whose_answer_is_lost_makes_one_run_even_across_a_reload(page, user):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/api/v1/runs", lose_the_answer)
    with page.expect_event("requestfailed"):
        send(page, "echo once")
    page.reload()
    page.unroute_all(behavior="ignoreErrors")
    expect(page.get_by_label("Task")).to_have_value("echo once")
    button(page, "Start").click()
    expect(page.locator(".terminal")).to_have_text("once")
    assert len(user.get("/runs")["results"]) == 1


@pytest.mark.parametrize(("path", "label"), [("/memories", "New memory"), ("/workpieces", "Title")])
def test_a_form_whose_script_is_missing_keeps_its_text_out_of_the_address(page, path, label):
    page.route("**/*.js", lambda route: route.abort())
    page.goto(path)
    field = page.get_by_label(label, exact=True)
    field.fill("private")
    leaves = """field => new Promise(resolve => {
        navigation.onnavigate = () => resolve(true);
        field.form.requestSubmit();
        setTimeout(resolve, 200, false);
    })"""
    assert not field.evaluate(leaves)
    expect(field).to_have_value("private")


def test_the_composer_sends_attachments_and_keeps_a_refused_draft(page):
    page.locator("[name=files]").set_input_files({"name": "a b.txt", "mimeType": "text/plain", "buffer": b"attached"})
    expect(page.get_by_label("Attachments")).to_contain_text("a b.txt")
    button(page, "Options").click()
    page.get_by_label("Repository").fill("not an address")
    send(page, "find . ~ -name 'a b.txt' -exec cat {} ';' -quit")
    expect(page.locator("#composer .notice")).to_contain_text("repos")
    page.get_by_label("Repository").clear()
    button(page, "Start").click()
    expect(page.locator(".terminal").last).to_have_text("attached")


def test_an_approval_shows_in_the_list_and_is_answered_on_the_page(page, user):
    page.get_by_role("navigation", name="Filter").get_by_text("Needs you").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    user.run("echo unrelated")
    user.submit("echo approved", approvals="ask")
    expect(page.locator("#needs-you")).to_have_text("1")
    expect(page.locator("#threads .title")).to_have_text(["echo approved"])
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    button(page, "Allow").click()
    expect(page.locator(".terminal")).to_have_text("approved")
    expect(page.locator("#needs-you")).to_be_hidden()
    send(page, "echo denied")
    button(page, "Deny").click()
    expect(page.locator(".failure")).to_contain_text("denied")
    assert_equals_a_fresh_load(page)

    page.goto("/")
    page.get_by_label("Search titles").fill("UNREL echo")
    expect(page.locator("#threads .title")).to_have_text(["echo unrelated"])


def test_withdraw_stop_and_retry(page, user, stack):
    run = user.submit(f"echo working; {gate('go')}; echo done")
    page.goto(run["url"])
    expect(page.locator(".terminal")).to_have_text("working")
    send(page, "echo never")
    expect(page.locator(".outcome").last).to_contain_text("Queued behind")
    button(page, "Withdraw").click()
    expect(page.locator(".outcome").last).to_contain_text("Withdrawn")
    button(page, "Stop").click()
    expect(page.locator(".outcome").first).to_contain_text("Stopped after")

    send(page, f"echo again; {gate('go')}; echo done")
    expect(page.locator(".terminal").nth(1)).to_have_text("again")
    kill_keeper(stack, run)
    expect(page.locator(".failure")).to_contain_text("The sandbox was lost")
    (workspace(stack, run) / "go").touch()
    button(page, "Retry").dblclick()
    expect(page.locator(".terminal").nth(2)).to_have_text("again done")
    assert len(user.get("/runs")["results"]) == 4
    assert_equals_a_fresh_load(page)


def test_the_page_rides_out_a_killed_backend_with_no_gap_duplicate_or_reload(page, user, stack):
    script = """
import os, time
for n in range(1, 301):
    say(f"- **{n}**" + "\\n")
    if n % 100 == 0:
        tool(f"step {n}", "output")
    while n == 150 and not os.path.exists("go"):
        time.sleep(0.02)
    time.sleep(0.002)
"""
    run = user.submit(script, engine=user.add_puppet())
    page.goto(run["url"])
    expect(page.locator(".prose li")).to_have_count(150)
    page.evaluate("window.first = document.querySelector('.step')")
    (workspace(stack, run) / "go").touch()
    stack.kill()
    expect(page.locator("#connection")).to_have_text("Reconnecting…")
    send(page, "say('sent while it was down')")
    stack.start()
    expect(page.locator(".prose").last).to_have_text("sent while it was down")
    expect(page.locator("#status")).to_have_text("Completed")
    expect(page.locator("#connection")).to_have_text("Live")
    assert page.locator(".prose li").all_text_contents() == [str(n) for n in range(1, 301)]
    assert page.evaluate("window.first.isConnected")
    assert_equals_a_fresh_load(page)


def test_a_socket_that_died_during_sleep_is_replaced(page, user, stack):
    run = user.submit(f"echo before; {gate('go')}; echo after")
    sockets = []

    def go_deaf_at_first(socket):
        sockets.append(socket)
        if len(sockets) > 1:
            socket.connect_to_server()

    user.wait_for_output(run, "before")
    page.route_web_socket("**/ws/threads/**", go_deaf_at_first)
    page.clock.install()
    page.goto(run["url"])
    expect(page.locator("#connection")).to_have_text("Live")
    (workspace(stack, run) / "go").touch()
    user.wait(run)
    page.clock.fast_forward("30:00")
    expect(page.locator(".terminal")).to_have_text("before after")


def test_earlier_runs_steps_and_output_can_be_reached(page, user):
    first = user.run("for n in range(30): tool(f'step {n}', f'{n} start ' + 'x' * 20000)", engine=user.add_puppet())
    for _ in range(20):
        last = user.submit("say('later')", thread_id=first["thread_id"])
    user.wait(last)
    page.goto(last["url"])
    expect(page.locator(".run")).to_have_count(20)
    eventually(page, "scrollY > 0 && document.documentElement.scrollHeight - innerHeight - scrollY < 2")
    page.goto("/")
    page.goto(first["url"])
    expect(page.locator(".run")).to_have_count(21)
    button(page, "Show them").click()
    expect(page.locator(".step")).to_have_count(30)
    page.get_by_text("step 0", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all").click()
    assert download.value.path().read_text() == "0 start " + "x" * 20000


def test_a_long_answer_keeps_its_end_in_view_and_its_start_in_reach(page, user):
    first = user.run("say('ready')", engine=user.add_puppet())
    page.goto(first["url"])
    send(page, r"for n in range(600): say(f'{n} ' + 'word ' * (n % 70) + '\n\n')")
    end = page.locator(".outcome").nth(1)
    expect(end).to_contain_text("Completed")
    expect(end).to_be_in_viewport()
    page.goto(page.url.partition("#")[0])
    expect(end).to_be_in_viewport()
    assert page.locator(".prose p").nth(300).inner_text() == ""  # Only text that is laid out has any.
    page.keyboard.press("Home")
    expect(page.locator(".prose p").first).to_be_in_viewport()
    button(page, "Latest").click()
    expect(end).to_be_in_viewport()


def test_a_viewer_reads_but_is_offered_nothing_to_press(visitor, user):
    run = user.submit("echo secret", approvals="ask")
    join(visitor, user, "viewer")
    visitor.goto(run["url"])
    expect(visitor.get_by_role("group", name="Approval")).to_be_visible()
    expect(visitor.get_by_role("button")).to_have_count(0)
    user.post(f"/runs/{run['id']}/cancel")
    expect(visitor.locator("#status")).to_have_text("Cancelled")


def test_a_silent_keeper_shows_as_reconciling_and_the_admin_probes_and_stops_it(page, user, stack):
    run = user.submit(f"echo working; {gate('go')}")
    page.goto(run["url"])
    expect(page.locator(".terminal")).to_have_text("working")
    keeper, admin = keeper_pid(stack, run), page.context.new_page()
    os.kill(keeper, signal.SIGSTOP)
    try:
        stack.restart()
        expect(page.locator("#status")).to_have_text("Reconciling")
        admin.goto(f"/admin/runs/run/{run['id']}/change/?show=probes")
        expect(admin.locator(".op-records li").first).to_contain_text("alive")
        button(admin, "Reconcile now").click()
        expect(admin.get_by_text("Probed: 1.")).to_be_visible()
    finally:
        os.kill(keeper, signal.SIGCONT)
    expect(page.locator("#status")).to_have_text("Running")
    button(admin, "Stop its sandbox").click()
    expect(page.locator("#status")).to_have_text("Cancelled")


def test_the_admin_asks_before_it_revokes_a_key(page, user):
    page.goto("/admin/accounts/apikey/")
    page.locator("#result_list tbody th a").click()
    button(page, "Revoke…").click()
    button(page, "Keep it").click()
    assert user.http.get("/me").status_code == 200
    button(page, "Revoke…").click()
    button(page, "Revoke").click()
    expect(page.get_by_text("Revoked: 1.")).to_be_visible()
    until(lambda: user.http.get("/me").status_code == 401)
