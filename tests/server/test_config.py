import pytest

from useagent import config


@pytest.mark.parametrize(
    ("read", "given", "value"),
    [
        (config.number, " 0.5 ", 0.5),
        (config.number, "", 7),
        (config.count, "2e7", 20_000_000),
        (config.count, "100_000", 100_000),
        (config.size, "256 MiB", 256 * 2**20),
        (config.size, "1000", 1000),
    ],
)
def test_a_setting_is_read_as_it_is_meant(monkeypatch, read, given, value):
    monkeypatch.setenv("SETTING", given)
    assert read("SETTING", 7) == value


@pytest.mark.parametrize("given", ["1,000", "5m", "-1", "nan", "inf", "1.5", "many"])
def test_a_count_that_could_be_misread_is_refused_by_name(monkeypatch, given):
    monkeypatch.setenv("SETTING", given)
    with pytest.raises(config.SetupError, match="SETTING must be"):
        config.count("SETTING", 7)


def test_a_private_file_is_replaced_only_on_request(tmp_path):
    for text, replace, kept in (("a", False, "a"), ("b", False, "a"), ("c", True, "c")):
        config.write_private(tmp_path / "key", text, replace=replace)
        assert [(each.read_text(), each.stat().st_mode & 0o777) for each in tmp_path.iterdir()] == [(kept, 0o600)]
