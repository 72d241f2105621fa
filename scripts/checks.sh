# Runs checks one after another, whatever their outcome, and counts them.
# shellcheck shell=bash

passed=0
failed=()
failures=0

# Prints how many tests passed and failed, from the summary of any runner used here.
count_tests() {
    awk '
        /^[0-9]+ passed, [0-9]+ failed$/ { pass = $1; fail = $3 }
        /^(# | )All [0-9]+ tests passed/ { sub(/^#/, ""); pass = $2 }
        /^(# | )[0-9]+ of [0-9]+ tests failed/ { sub(/^#/, ""); pass = $3 - $1; fail = $1 }
        /\(Wstat: .* Failed: [0-9]+\)/ { fail += $NF }
        /^Files=[0-9]+, Tests=/ { split($2, tests, "="); pass = tests[2] - fail }
        /^=* ?[0-9]+ [a-z]+.* in [0-9.]+s/ {
            pass = fail = 0
            for (i = 2; i <= NF; i++)
                if ($i ~ /^passed/) pass += $(i - 1)
                else if ($i ~ /^(failed|error)/) fail += $(i - 1)
        }
        END { print pass + 0, fail + 0 }' "$1"
}

# check NAME COMMAND...: a command that prints no summary counts as one test.
check() {
    local output pass fail
    say "$1"
    output=$(mktemp)
    if "${@:2}" 2>&1 | tee "$output"; then
        read -r pass fail < <(count_tests "$output")
        passed=$((passed + (pass ? pass : 1)))
    else
        read -r pass fail < <(count_tests "$output")
        passed=$((passed + pass))
        failures=$((failures + (fail ? fail : 1)))
        failed+=("$1")
    fi
    rm "$output"
}

# check_job NAME PID LOG: waits for a background job, and counts the output that it wrote to LOG.
check_job() {
    local outcome=true
    wait "$2" || outcome=false
    check "$1" bash -c "cat '$3' && $outcome"
}

summarize() {
    ((failures == 0)) || printf 'FAILED: %s\n' "${failed[@]}"
    echo "$passed passed, $failures failed"
    ((failures == 0))
}
