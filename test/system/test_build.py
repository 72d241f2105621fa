"""What the Makefile says on a bare machine, and what the library shows to the server."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT
from harness.dumps import output_of

PG_CONFIG = os.environ.get("PG_CONFIG", "pg_config")


@pytest.fixture(params=["no libraries", "no pkg-config"])
def make_on_a_bare_machine(request, tmp_path):
    """Runs make where PostgreSQL's headers are installed, but not what scripts/setup adds."""
    programs = tmp_path / "bin"
    programs.mkdir()
    for program in ("make", "sed", "pwd", "rm", "touch", "pkg-config"):
        if request.param != f"no {program}":
            (programs / program).symlink_to(output_of("which", program))
    environment = {"PATH": str(programs), "PKG_CONFIG_LIBDIR": str(tmp_path)}
    environment["PG_CONFIG"] = output_of("which", PG_CONFIG)

    def make(*arguments):
        command = ["make", "-C", ROOT, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    return make


def test_targets_that_install_what_they_need_begin_without_complaint(make_on_a_bare_machine):
    scripted = re.search(r"^SCRIPTED = (.*)", (ROOT / "scripts/tasks.mk").read_text(), re.M)[1]
    run = make_on_a_bare_machine("--dry-run", *scripted.split(), "chaos", "fuzz")
    assert (run.returncode, run.stderr) == (0, "")
    assert "scripts/demo" in run.stdout


def test_a_build_stops_at_what_is_missing(make_on_a_bare_machine):
    run = make_on_a_bare_machine("--always-make", "extension/ranking.o")
    assert run.returncode != 0
    assert re.search("rdkafka.* not found|pkg-config: ", run.stderr)
    assert "ranking.c" not in run.stdout


def test_avro_and_protobuf_are_left_out_without_their_libraries(make_on_a_bare_machine):
    run = make_on_a_bare_machine("--always-make", "--dry-run", "all-formats")
    assert run.returncode == 0 and "libprotobuf" in run.stdout and "formats/" not in run.stdout


def test_avro_and_protobuf_are_left_out_if_the_compiler_cannot_see_their_headers(
    tmp_path, monkeypatch
):
    """As with conda-forge's compiler, where pkg-config still finds the system's libraries."""
    for name in ("protobuf", "libcurl", "jansson"):
        (tmp_path / f"{name}.pc").write_text(f"Name: {name}\nDescription: none\nVersion: 99\n")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tmp_path))
    options = ["--always-make", "--dry-run", f"PG_CONFIG={PG_CONFIG}"]
    compiler = tmp_path / "cc-without-headers"
    compiler.write_text("exec gcc -nostdinc -x c -E -")
    plan = output_of("make", "-C", ROOT, *options, f"CC=sh {compiler}", "all-formats")
    assert "are left out" in plan and "formats/" not in plan


def test_a_new_version_is_compiled_again(stack):
    """The library knows its version, and its workers wait until the extension has the same one."""
    plan = output_of("make", "-C", ROOT, "--dry-run", f"PG_CONFIG={PG_CONFIG}", "EXTVERSION=9.9")
    assert "worker/main.c" in plan


def test_the_library_exports_only_what_postgresql_looks_up(stack):
    """PostgreSQL loads libraries globally, so any other name could replace another library's."""
    library = Path(output_of(PG_CONFIG, "--pkglibdir"), "ranking.so")
    symbols = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    scripts = Path(output_of(PG_CONFIG, "--sharedir"), "extension").glob("ranking--*.sql")
    functions = set(
        re.findall(r"'MODULE_PATHNAME',\s+'(\w+)'", "".join(map(Path.read_text, scripts)))
    )

    exported = {symbol for symbol in symbols if not re.fullmatch(r"ranking_\w+_main", symbol)}
    assert exported == {
        "Pg_magic_func",
        "_PG_init",
        *functions,
        *(f"pg_finfo_{f}" for f in functions),
    }
