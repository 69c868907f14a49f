import click

from useagent.cli.approving import describe
from useagent.cli.remote import connect, ids_in
from useagent.cli.terminal import age, json_option, literal, print_json, say


@click.command("approve")
@click.argument("approval", required=False)
@click.option("--deny", is_flag=True, help="Refuse it.")
@click.option("--always", is_flag=True, help="Give the same answer to its like for the rest of the thread.")
@json_option
def command(approval: str | None, deny: bool, always: bool, as_json: bool) -> None:
    """Allow APPROVAL. With no id, show those that are waiting."""
    if approval is None and (deny or always):
        raise click.UsageError("Say which approval. `useagent approve` lists them.")
    client = connect()
    if approval is not None:
        body = {"decision": "deny" if deny else "allow", "scope": "thread" if always else "once"}
        done = client.request("POST", f"/approvals/{ids_in(approval)[-1]}", body, repeatable=True)
        return print_json(done) if as_json else say(f"{'Denied' if deny else 'Allowed'}: {literal(done['title'])}")
    waiting = list(client.pages("/approvals", status="pending"))
    if as_json:
        return print_json(waiting)
    for each in waiting:
        say(f"{describe(each)}\nRun {each['run_id']}, {age(each['created_at'])} ago: useagent approve {each['id']}\n")
    if not waiting:
        say("No approval is waiting.", err=True)
