# Sourced by the other scripts. Makes .venv match pyproject.toml and puts it first on PATH.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
    local python
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "gpucnv needs Python 3.11 or later, and there is none on PATH." >&2
    return 1
}

extras=dev
if [[ $(nvidia-smi -L 2>/dev/null) == GPU* ]]; then
    extras=dev,cuda
fi

# The path is part of the stamp because an editable install points at where the source was.
stamp="$root $extras $(cksum <"$root/pyproject.toml")"
if [[ $(cat "$venv/installed" 2>/dev/null) != "$stamp" ]]; then
    echo "Installing gpucnv[$extras] in $venv" >&2
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv "$venv"
    fi
    "$venv/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check --editable "$root[$extras]"
    echo "$stamp" >"$venv/installed"
fi
export PATH=$venv/bin:$PATH
