# Starts the service $1 and waits until $2 succeeds. If it never does, prints what both said.
log=$(mktemp)
{ bash -ec "$1" || touch "$log.failed"; } >"$log" 2>&1 &
while [ "$SECONDS" -lt 60 ] && [ ! -e "$log.failed" ]; do
    bash -ec "$2" >"$log.ready" 2>&1 && exit
    sleep 0.1
done
[ -e "$log.failed" ] || echo "It was not ready after 60 seconds."
cat "$log" "$log.ready"
exit 1
