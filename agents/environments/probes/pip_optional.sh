# Installs as much as it can of its arguments: all together, else one by one, and a list line by line.
# An argument that starts with a dash may hold several options.
add() {
    local each words=()
    for each; do
        if [[ $each = -* ]]; then read -ra each <<<"$each"; fi
        words+=("${each[@]}")
        unset each
    done
    uv pip install "${words[@]}"
}

add "$@" && exit
if [[ $REMEND_OFFLINE_INSTALL ]]; then exit 1; fi # the caller can try again with the network
for wanted; do
    if ! add "$wanted" && [[ $wanted =~ ^--requirements=(.*\.(txt|in))$ ]]; then
        grep -E '^[A-Za-z]' "${BASH_REMATCH[1]}" | sed -E 's/ +(#.*|\\)$//' |
            while IFS= read -r line; do uv pip install -q "$line" </dev/null; done
    fi
done
exit 0
