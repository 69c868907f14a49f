from django.core.management import call_command


def test_the_openapi_schema_is_valid_and_made_without_warnings(db, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", str(tmp_path / "schema.yaml"))
    assert "/api/v1/runs/{id}/cancel" in (tmp_path / "schema.yaml").read_text()


def test_an_unknown_route_is_a_problem(api):
    assert api.post("/api/v1/nothing").json()["code"] == "not_found"
