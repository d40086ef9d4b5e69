#!/bin/sh
# Rebuilds the tables in rebuilt/results/, without a key or a model, and compares them with
# those in deposited/. To choose the interpreter: PYTHON=python3.11 sh reproduce.sh
set -eu
cd "$(dirname "$0")"
python=${PYTHON:-python3}

has_pinned_versions() {
    "$1" - 2>/dev/null <<'END'
from importlib.metadata import version
pins = [line.strip().split("==") for line in open("requirements.txt")]
raise SystemExit(not version("rubricate") or any(version(name) != pin for name, pin in pins))
END
}

if ! has_pinned_versions "$python"; then
    echo "Installing the pinned versions in a temporary folder. Only this step needs a network."
    environment=$(mktemp -d)
    trap 'rm -rf "$environment"' EXIT
    "$python" -m venv "$environment"
    python=$environment/bin/python
    "$python" -m pip install --quiet --requirement requirements.txt ./software
fi
python=$("$python" -c 'import sys; print(sys.executable)')

# The work is done on a copy, by the deposited code, so the deposit stays as it is.
rm -rf rebuilt
mkdir rebuilt
for part in Snakefile config profiles software store; do
    if [ -e "$part" ]; then cp -R "$part" rebuilt/; fi
done
chmod -R u+w rebuilt
export PYTHONPATH="$PWD/rebuilt/software/src"

"$python" -m rubricate verify .
(cd rebuilt && "$python" -m snakemake --cores 2 --config offline=true)
"$python" -m rubricate verify . --rebuilt rebuilt/results
