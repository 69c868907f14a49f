"""Gives a run's keeper what its relay needs: the key, the prices, and what is left of the day's budget."""

from typing import Any

from apps.accounts.encryption import decrypt
from apps.core import sql
from apps.engines.models import Engine, ModelConnection
from apps.runs.models import Run
from apps.sandboxes.grants import grant
from apps.sandboxes.instructions import Unfit, prompt_part
from apps.spend.budget import today
from apps.spend.prices import price_list

_CONNECTION = f"""
    SELECT {sql.columns(ModelConnection)} FROM engines_modelconnection WHERE organization_id = $1 AND provider = $2
"""
# A gateway tool may accept a run, and the door checks the run's engine.
_public = (field.column for field in ModelConnection._meta.fields if field.name != "encrypted_key")
grant(ModelConnection, f"SELECT ({', '.join(map(str, _public))})")
grant(Engine, "SELECT")


@prompt_part
def arm_relay(run: Run, prompt: dict[str, Any]) -> None:
    if not (relay := prompt["features"].get("model")):
        return
    day = today(run.organization_id)
    if day.exhausted:
        raise Unfit("budget_exceeded", day.exhausted)
    [connection] = sql.fetch_models(ModelConnection, _CONNECTION, run.organization_id, relay["provider"])
    relay |= {name: getattr(connection, name) for name in ("api", "base_url", "retry_seconds", "private_hosts")}
    relay |= {
        "key": decrypt(connection.encrypted_key),
        "prices": price_list(connection.provider, connection.base_url, relay["model"]),
        **day.left,
    }
