"""The Data Explorer query in the docs, on a real PostgreSQL server on loopback."""

import csv
import io
import os
import re
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from psycopg.types.numeric import Int8

from tests.cluster.s3 import free_ports
from tests.helpers import ROOT

DEBIAN_FOLDERS = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
INITDB = shutil.which("initdb", path=os.pathsep.join([*DEBIAN_FOLDERS, os.environ["PATH"]]))
QUERY = re.search(r"```sql\n(.*?)```", (ROOT / "docs/discourse.md").read_text(), re.S)[1]
FORUM = """
    CREATE TABLE users (id int, username text);
    INSERT INTO users VALUES (1, 'ann'), (-1, 'system'), (-2, 'discobot');

    CREATE TABLE categories (id int, slug text, read_restricted bool);
    INSERT INTO categories VALUES
        (3, 'garden', false), (4, 'members', true), (5, 'staff', true), (6, 'admins', true);

    CREATE TABLE category_groups (category_id int, group_id int);
    INSERT INTO category_groups VALUES (4, 3), (4, 10), (5, 2), (5, 3);

    CREATE TABLE topics (
        id int, title text, category_id int, archetype text DEFAULT 'regular', deleted_at timestamp
    );
    INSERT INTO topics VALUES (7, 'Slugs', 3), (8, 'Low', 4), (9, 'Rota', 5), (10, 'Bills', 6);
    INSERT INTO topics VALUES (11, 'Psst', NULL, 'private_message');

    CREATE TABLE posts (
        id int, topic_id int, post_number int, user_id int, cooked text,
        updated_at timestamp DEFAULT now(), created_at timestamp DEFAULT now(),
        deleted_at timestamp, post_type int DEFAULT 1, version int DEFAULT 1,
        user_deleted bool DEFAULT false, reply_to_post_number int,
        reply_count int DEFAULT 0, like_count int DEFAULT 2
    );
    INSERT INTO posts VALUES
        (101, 7, 1, 1, '<p>Help</p>'), (102, 7, 2, NULL, '<p>Copper</p>'), (103, 8, 1, 1, 'Tired'),
        (104, 9, 1, 1, 'Monday'), (105, 10, 1, 1, 'Paid'), (106, 11, 1, 1, 'Hi'),
        (107, 7, 3, -1, 'Welcome'), (108, 7, 4, -2, 'Beep');
    INSERT INTO posts VALUES (109, 7, 5, 1, 'Old', now() - interval '20 days');
"""

pytestmark = pytest.mark.skipif(not INITDB, reason="It needs PostgreSQL's server.")


@pytest.fixture(scope="module")
def forum():
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    [port] = free_ports(1)
    password = secrets.token_hex(16)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)

        def run(program, *arguments):
            command = [Path(INITDB).with_name(program), "--pgdata=data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        run("initdb", "--username=forum", "--auth=password", "--pwfile=password", "--no-sync")
        run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            with psycopg.connect(f"postgresql://forum:{password}@127.0.0.1:{port}/postgres") as db:
                db.execute(FORUM)
                yield db
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def download(db, **given):
    """Run the query as Data Explorer does: as a subquery, with integers bound as bigint."""
    assert ";" not in QUERY
    values = {}
    for kind, name, default in re.findall(r"-- (\w+) :(\w+) = (\w+)", QUERY):
        value = given.get(name, default)
        values[name] = Int8(value) if kind == "int" else value == "true"
    query = re.sub(r"(?<!:):([a-z_]+)", r"%(\1)s", re.sub("--.*", "", QUERY))
    rows = db.execute(f"WITH query AS ({query}) SELECT * FROM query", values)
    file = io.StringIO()
    csv.writer(file).writerows([[column.name for column in rows.description], *rows.fetchall()])
    return file.getvalue()


def test_it_gives_members_posts_and_leaves_out_staff_categories_and_bots(forum, read):
    result = read(download(forum))
    assert result["text"] == ["Help", "Copper", "Tired"]
    assert result["title"] == ["Slugs", None, "Low"]
    assert result["community"] == ["garden", "garden", "members"]
    assert result["parent"] == [None, "101", None]
    assert (set(result["source"]), set(result["votes"])) == ({"discourse"}, {2})
    assert (result.skips, result.notes) == ({}, [])


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ({"staff_categories": "true"}, ["Monday", "Paid"]),
        ({"bots": "true"}, ["Welcome", "Beep"]),
        ({"days": 30}, ["Old"]),
    ],
)
def test_a_parameter_adds_its_posts(forum, read, given, added):
    assert read(download(forum, **given))["text"] == ["Help", "Copper", "Tired", *added]


def test_the_next_page_repeats_no_post(forum):
    assert len(download(forum, page=1).splitlines()) == 1
