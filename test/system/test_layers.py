"""scripts/check-layers passes a sound tree and fails each kind of fault."""

import subprocess

import pytest

from harness import ROOT

SOUND = {
    "common/base/text.c": '#include "common/base/text.h"\n#include "common/hashfn.h"',
    "common/base/text.h": "",
    "common/kafka/client.h": '#include "common/base/text.h"',
    "common/storage/boards.c": 'query_active("SELECT 1"); SPI_connect();',
    "extension/ranking.c": '#include "extension/changes.h"',
    "formats/http.c": '#include "common/kafka/client.h"',
    "extension/changes.h": "",
    "worker/launcher.h": '#include "common/kafka/client.h"',
    "worker/count/a.c": '#include "worker/count/a.h"\n#include "worker/count/b.h"',
    "worker/count/a.h": "",
    "worker/count/b.c": '#include "worker/count/c.h"',
    "worker/count/b.h": "",
    "worker/count/c.h": "",
}


def check(tree, files):
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(f"{text}\n")
    command = [ROOT / "scripts/check-layers", tree]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("worker/count/c.c", '#include "worker/count/a.h"', "in a cycle"),
        ("worker/count/c.cpp", '#include "b.h"', "in a cycle"),
        ("common/base/x.c", '#include "common/kafka/client.h"', "common/base may not include"),
        ("common/base/x.c", '#include "../kafka/client.h"', "common/base may not include"),
        ("common/storage/x.c", "#include <common/kafka/client.h>", "storage may not include"),
        ("worker/x.c", '#include "extension/changes.h"', "worker may not include"),
        ("extension/x.c", '#include "worker/launcher.h"', "extension may not include"),
        ("worker/x.c", 'rows_free(query_fresh("DELETE"));', "worker/x.c:1: only common/storage"),
        ("common/base/x.h", 'query_active("SELECT 1");', "x.h:1: only common/storage"),
        ("extension/x.c", "\nSPI_execute(sql, true, 0);", "x.c:2: only common/storage"),
    ],
)
def test_a_fault_is_named(tmp_path, file, text, complaint):
    result = check(tmp_path, SOUND | {file: text})
    assert result.returncode == 1
    assert complaint in result.stderr
