# Paths and small functions that the other scripts source.
# shellcheck shell=bash disable=SC2034

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Scripts that run in a copy of the sources inherit this, and so find the Git history.
export RANKING_REPOSITORY=${RANKING_REPOSITORY:-$ROOT}
CACHE=${RANKING_CACHE:-$HOME/.cache/ranking}
VENV=$CACHE/venv
export PG_CONFIG=${PG_CONFIG:-pg_config}

say() {
    echo "==> $*" >&2
}

die() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# Prints the calling script's opening comment.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
    exit 2
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Runs a command and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# Builds the extension and installs it into the PostgreSQL that $PG_CONFIG names.
install_extension() {
    local make=(make -s -C "$ROOT" "PG_CONFIG=$(command -v "$PG_CONFIG")")
    "${make[@]}" -j"$(nproc)"
    if [[ -w $("$PG_CONFIG" --pkglibdir) ]]; then
        "${make[@]}" install
    else
        as_root "${make[@]}" install
    fi
}

# The project's files that match the patterns, committed or not.
project_files() {
    git -C "$ROOT" ls-files --cached --others --exclude-standard -- "$@"
}

# Copies the sources to a directory, for a build that must not mix with the usual one.
copy_sources() {
    mkdir -p "$1"
    project_files . | tar -C "$ROOT" -cf - --ignore-failed-read -T - | tar -C "$1" -xf -
}

# Prints META.json or debian/changelog with the version that ranking.control gives.
with_version() {
    local version
    version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" "$ROOT/ranking.control")
    sed -E -e "1s/^ranking \([^-)]*/ranking ($version/" \
        -e "/\"meta-spec\"/!s/(\"version\": \")[^\"]*/\1$version/" "$ROOT/$1"
}

# build_sanitizer_starter FILE [SANITIZER]
# Builds a library whose only purpose is to start the sanitizer before all others. Left to start
# at the first malloc, which some library's constructor makes inside gettext, it deadlocks.
build_sanitizer_starter() {
    gcc -shared -fPIC -fsanitize="${2:-address}" -Wl,-z,initfirst -o "$1" -xc - <<< 'int unused;'
}

# conda_install DIR PACKAGE...
conda_install() {
    command -v micromamba > /dev/null || die "micromamba is needed to install ${*:2}"
    say "Installing from conda-forge: ${*:2}"
    quietly micromamba create -y -p "$1" -c conda-forge "${@:2}"
}
