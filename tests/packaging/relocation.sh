#!/bin/sh
# Away from the build directory, the library and the tool still find each other and libunwind.
# usage: relocation.sh install|bundle BUILD
set -eu
source=$(realpath "$(dirname "$0")/../..")
build=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "$*" >&2
    exit 1
}

mkdir "$scratch/first"
case $1 in
install)
    meson install -C "$build" --no-rebuild --destdir "$scratch/first"
    ;;
bundle)
    tar -C "$scratch/first" -xf \
        "$(BUILD_DIR=$build "$source/scripts/bundle" --no-build --output "$scratch")"
    ;;
esac
mv "$scratch/first" "$scratch/moved"
library=$(find "$scratch/moved" -name libgpushim.so)
tool=$(find "$scratch/moved" -path '*/bin/gpushim')
[ -z "$(find "$scratch/moved" -name 'libcuda*')" ] || fail "the simulated driver was shipped"

if [ "$1" = bundle ]; then
    ldd "$tool" | grep -q "libdw.* => $scratch/moved/" || fail "the tool uses the system's libdw"
    if ldd "$library" "${library%.so}-unwind.so" | grep "=> $scratch/moved/"; then
        fail "a bundled library would be loaded into the user's program"
    fi
fi

# Only the tool can name the line. PATH is no help in finding it.
line=$(grep -n 'never freed' "$source/examples/driver.c" | cut -d: -f1)
check() {
    env PATH=/nowhere LD_LIBRARY_PATH="$build/tests/sim" "$@" "$build/examples/driver" \
        2>"$scratch/report" || fail "$* failed: $(cat "$scratch/report")"
    cat "$scratch/report"
    grep -q "driver\.c:$line" "$scratch/report" || fail "$*: the report does not name the leak"
    if grep -qi libunwind "$scratch/report"; then fail "$*: libunwind was not found"; fi
}
check LD_PRELOAD="$library"
check "$tool" run --
