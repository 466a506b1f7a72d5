import contextlib
import sqlite3

import pytest
from typer.testing import CliRunner

from aftercast.cli import cli
from app.errors import Conflict, InvalidInput, NotFound, Unauthorized
from app.service import backup, catalog, erasure, keys, nightscout, webhooks
from app.service.senders import NIGHTSCOUT_TARGETS, WEBHOOK_SECRETS
from tests.api.callers import uploader
from tests.protection.traces import found_in, person
from tests.scenes import ask, create, send, stepped, stored

GONE, KEPT = person("erased-person-51c7"), person("kept-person-90ab")


@pytest.fixture
def filled(service):
    create(service, profile="cgm")
    send(service, *(stepped(name, values) for name, values in (GONE, KEPT)))
    return service


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy.db"


def run(data_dir, *arguments):
    result = CliRunner().invoke(
        cli,
        list(map(str, arguments)),
        env={"AFTERCAST_DATA_DIR": str(data_dir)},
        catch_exceptions=False,
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def test_when_a_running_store_is_backed_up_then_a_restore_elsewhere_serves_the_same(
    filled, copy, open_service, tmp_path
):
    forecast = ask(filled, KEPT.name)
    run(filled.settings.data_dir, "backup", copy)
    assert copy.stat().st_mode & 0o077 == 0
    run(tmp_path / "new", "restore", copy)
    restored = open_service(data_dir=tmp_path / "new")
    assert stored(restored, KEPT.name) == KEPT.values.tolist()
    assert ask(restored, KEPT.name)["forecast_id"] == forecast["forecast_id"]


def test_when_an_id_was_blocked_after_the_backup_then_a_restore_leaves_no_byte_of_it(
    filled, copy, open_service
):
    settings = filled.settings
    nightscout.add_target(filled, "c", GONE.name)
    backup.back_up(settings, copy)
    erasure.erase_series(filled, "c", GONE.name, block=True)
    filled.close()
    assert backup.restore(settings, copy, replace=True)[1].series == 1
    assert found_in(settings.data_dir, [GONE.name.encode(), *GONE.traces()]) == []
    restored = open_service()
    assert send(restored, stepped(GONE.name, [100])).blocked == 1
    assert stored(restored, KEPT.name) == KEPT.values.tolist()


@pytest.mark.parametrize("applied", ["in the restore", "afterwards"])
def test_when_the_store_is_lost_then_an_exported_blocklist_keeps_the_id_out(
    filled, copy, open_service, tmp_path, applied
):
    backup.back_up(filled.settings, copy)
    erasure.erase_series(filled, "c", GONE.name, block=True)
    exported, new = tmp_path / "blocklist", tmp_path / "new"
    exported.write_text(run(filled.settings.data_dir, "blocklist", "export"))
    if applied == "afterwards":
        run(new, "restore", copy)
        run(new, "blocklist", "apply", exported)
    else:
        run(new, "restore", copy, "--blocklist", exported)
    with pytest.raises(NotFound):
        stored(open_service(data_dir=new), GONE.name)


def test_when_secrets_changed_after_the_backup_then_a_restore_revives_none_and_keeps_new_keys(
    filled, copy, open_service
):
    data_dir = filled.settings.data_dir
    old = run(data_dir, "keys", "create", "old", "--role", "admin", "--all-collections").strip()
    hook, target = webhooks.add_secret(filled, "c"), nightscout.add_target(filled, "c", "a")
    backup.back_up(filled.settings, copy)
    run(data_dir, "keys", "revoke", run(data_dir, "keys", "list").splitlines()[1].split()[0])
    WEBHOOK_SECRETS.revoke(filled, "c", hook["id"])
    NIGHTSCOUT_TARGETS.revoke(filled, "c", target["id"])
    new = run(data_dir, "keys", "create", "new", "--role", "ingest", "--collection", "c").strip()
    filled.close()
    backup.restore(filled.settings, copy, replace=True)

    restored = open_service()
    keyring = keys.Keyring(restored.database, None)
    assert keyring.look_up(old) is None
    assert keyring.look_up(new) == keys.Grant(frozenset(["ingest"]), ("c",))
    assert WEBHOOK_SECRETS.every(restored, "c") == []
    header = uploader(target["secret"])["api-secret"]
    with pytest.raises(Unauthorized):
        nightscout.find_target(restored, header)
    unstored = [old[-64:], new[-64:], target["secret"], header]
    assert found_in(copy.parent, [secret.encode() for secret in unstored]) == []


def test_when_a_restore_would_lose_something_then_it_is_refused(filled, copy, open_service):
    settings = filled.settings
    backup.back_up(settings, copy)
    send(filled, stepped("later", [100]))
    with pytest.raises(Conflict, match="never overwrites"):
        backup.back_up(settings, copy)
    with pytest.raises(Conflict, match="Stop the service"):
        backup.restore(settings, copy, replace=True)
    filled.close()
    with pytest.raises(Conflict, match="--replace"):
        backup.restore(settings, copy)
    assert stored(open_service(), "later") == [100]


@pytest.mark.parametrize("fault", ["empty", "text", "cut short", "newer"])
def test_when_the_file_cannot_be_restored_then_the_store_is_untouched(
    filled, copy, open_service, fault
):
    backup.back_up(filled.settings, copy)
    if fault == "newer":
        with contextlib.closing(sqlite3.connect(copy)) as database, database:
            database.execute("UPDATE alembic_version SET version_num = '9999'")
    else:
        whole = copy.read_bytes()
        copy.write_bytes({"empty": b"", "text": b"a,b\n" * 99, "cut short": whole[:-9000]}[fault])
    filled.close()
    with pytest.raises(InvalidInput, match=r"copy\.db"):
        backup.restore(filled.settings, copy, replace=True)
    assert catalog.get_collection(open_service(), "c")["series"] == 2
    assert not list(filled.settings.data_dir.glob(".partial*"))


@pytest.mark.parametrize("folder", ["why?", "my%20data"])
def test_when_the_data_folder_looks_like_a_url_then_the_store_is_still_in_it(
    open_service, tmp_path, folder
):
    service = open_service(data_dir=tmp_path / folder)
    assert (tmp_path / folder / "aftercast.db").exists()
    create(service)
    backup.back_up(service.settings, tmp_path / "copy.db")
    service.close()
    backup.restore(service.settings, tmp_path / "copy.db", replace=True)
    assert catalog.get_collection(service, "c")["name"] == "c"


@pytest.mark.parametrize("store", ["kept", "lost"])
def test_when_a_collection_was_erased_after_the_backup_then_a_restore_leaves_it_out(
    filled, copy, open_service, tmp_path, store
):
    data_dir, exported = filled.settings.data_dir, tmp_path / "blocklist"
    create(filled, "other")
    secret = webhooks.add_secret(filled, "c")["secret"]
    backup.back_up(filled.settings, copy)
    erasure.erase_collection(filled, "c")
    exported.write_text(run(data_dir, "blocklist", "export"))
    filled.close()
    data_dir = data_dir if store == "kept" else tmp_path / "new"
    printed = run(data_dir, "restore", copy, "--replace", "--blocklist", exported)
    assert found_in(data_dir, [secret.encode(), *KEPT.traces()]) == []
    assert "1 erased collection" in printed
    left = catalog.list_collections(open_service(data_dir=data_dir))
    assert [each["name"] for each in left] == ["other"]


def test_when_an_erased_collections_name_is_used_again_then_the_new_one_is_restored(
    filled, copy, open_service
):
    erasure.erase_collection(filled, "c")
    create(filled)
    send(filled, stepped("a", [1]))
    backup.back_up(filled.settings, copy)
    filled.close()
    backup.restore(filled.settings, copy, replace=True)
    assert stored(open_service(), "a") == [1]


@pytest.mark.parametrize(
    "command", ["blocklist export", "blocklist apply", "keys list", "keys revoke a", "backup"]
)
def test_when_the_data_folder_is_mistyped_then_no_store_is_made_there(tmp_path, copy, command):
    (empty := tmp_path / "empty").touch()
    file = {"blocklist apply": [empty], "backup": [copy]}.get(command, [])
    with pytest.raises(NotFound, match=r"no store at .*typo"):
        run(tmp_path / "typo", *command.split(), *file)
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_when_a_database_holds_no_store_then_an_export_is_refused(database, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERCAST_DATABASE_URL", database)
    with pytest.raises(NotFound, match="AFTERCAST_DATABASE_URL"):
        run(tmp_path, "blocklist", "export")


def test_when_a_store_is_copied_then_the_command_names_it_and_what_it_holds(filled, copy, tmp_path):
    for data_dir, command in [(filled.settings.data_dir, "backup"), (tmp_path / "new", "restore")]:
        printed = run(data_dir, command, copy)
        assert str(data_dir / "aftercast.db") in printed
        assert "1 collection, 2 series and 0 keys" in printed


def test_when_the_store_is_in_postgresql_then_a_restore_says_how_readings_move(filled, copy):
    backup.back_up(filled.settings, copy)
    settings = filled.settings.model_copy(update={"database_url": "postgresql:///unused"})
    with pytest.raises(InvalidInput, match="SQLite backup cannot be restored there: send"):
        backup.restore(settings, copy)


def test_when_pages_of_readings_are_posted_back_then_the_copy_is_the_same(service, client):
    for name in ("c", "copy"):
        create(service, name)
    send(service, stepped("one", [1, 2, float("nan"), 4]))
    page = client.get("/v1/collections/c/readings?series=one").json()
    series = {field: page[field] for field in ("id", "timestamps", "values")}
    client.post("/v1/collections/copy/readings", json={"series": [series]}).raise_for_status()
    assert client.get("/v1/collections/copy/readings?series=one").json() == page
