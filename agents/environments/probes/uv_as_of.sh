# Sourced by an install, to make `uv pip install` take the versions of $UV_EXCLUDE_NEWER.
# Its argument is what to say if the index gives no upload dates.

# A virtual environment of that time came with setuptools. Installing it also tests the index for dates.
if ! output=$(uv pip install setuptools 2>&1) && [[ $output = *"missing an upload date"* ]]; then
    echo "$1"
    exit 1
fi

# A requirement that no release of that time meets, such as one that a patch adds, is freed from the date.
# uv names such packages, a few at a time. All the others keep their versions.
uv() {
    if [[ "$1 $2" != "pip install" ]]; then
        command uv "$@"
        return
    fi
    local output name before freed=()
    while ((${#freed[@]} < 50)); do
        if output=$(command uv pip install $REMEND_UV_OPTIONS "${freed[@]}" "${@:3}" 2>&1); then
            echo "$output"
            return 0
        fi
        before=${#freed[@]}
        for name in $(sed -nE 's/.*`([[:alnum:]._-]+)` was filtered by `exclude-newer`.*/\1/p' <<<"$output"); do
            [[ " ${freed[*]}" = *"=$name=false"* ]] || freed+=("--exclude-newer-package=$name=false")
        done
        ((${#freed[@]} > before)) || break
    done
    echo "$output"
    return 1
}
export -f uv
