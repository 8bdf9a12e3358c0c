import sqlalchemy

from corpus_assets.orchestration import new_databases


def waits_for_the_disk(path):
    engine = sqlalchemy.create_engine(f"sqlite:///{path}", poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("create table if not exists events (id)")
        return bool(connection.exec_driver_sql("PRAGMA synchronous").scalar())


def test_only_the_new_database_goes_unflushed_and_only_until_it_is_made(tmp_path, monkeypatch):
    new, flushed = tmp_path / "new.db", []
    monkeypatch.setattr(new_databases, "sync", flushed.append)
    with new_databases.flushed_once(new):
        assert not waits_for_the_disk(new)
        assert waits_for_the_disk(tmp_path / "of_a_user.db")
    assert flushed == [new, tmp_path]
    assert waits_for_the_disk(new)
