"""PostgreSQL's client programs, to dump and restore a database."""

import os
import subprocess


def output_of(*command):
    return subprocess.check_output(command, text=True).strip()


def pg_config(option):
    return output_of(os.environ.get("PG_CONFIG", "pg_config"), option)


def client(program, *arguments):
    return output_of(f"{pg_config('--bindir')}/{program}", *arguments)


def name_of(database):
    return database.options["dbname"]


def restore(original, copy, directory):
    client("pg_dump", "-f", directory / "dump", name_of(original))
    client("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", directory / "dump", name_of(copy))
