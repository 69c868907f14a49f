import click

from useagent.cli.local import django_database


@click.command("login-link")
@click.argument("user", required=False)
def command(user: str | None) -> None:
    """Print a link that signs USER, or else the first superuser, in once. Run it on the server."""
    with django_database():
        from django.contrib.auth.models import User

        from apps.accounts.membership import login_link

        users = User.objects.filter(is_active=True).order_by("id")
        found = (users.filter(username__iexact=user) if user else users.filter(is_superuser=True)).first()
        if not found:
            raise click.ClickException(f"There is no user named {user!r}." if user else "There is no superuser.")
        click.echo(login_link(found))
