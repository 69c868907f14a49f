import pytest
from django.db import ProgrammingError, connection, transaction

from apps.sandboxes.grants import ROLE, apply_grants, restricted


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT password FROM auth_user",
        "SELECT digest FROM accounts_apikey",
        "SELECT * FROM django_session",
        "UPDATE accounts_member SET role = 'owner'",
        "DELETE FROM runs_run",
    ],
)
def test_the_gateway_role_has_only_its_listed_rights_after_a_boot(db, statement):
    apply_grants()
    connection.cursor().execute(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {ROLE}")
    apply_grants()
    with pytest.raises(ProgrammingError, match="permission denied"), transaction.atomic(), restricted():
        connection.cursor().execute(statement)
