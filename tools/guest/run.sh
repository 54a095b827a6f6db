# shellcheck shell=dash disable=SC1091,SC2154
# Runs the job, and ends each of its two streams with a mark and the exit status.
. /run/vm/job.sh
PATH=/usr/bin:/bin

port_named() {
    while true; do
        for port in /sys/class/virtio-ports/*; do
            if read -r name <"$port/name" && [ "$name" = "$1" ]; then
                echo "/dev/${port##*/}"
                return
            fi
        done
    done
}

# Pipes stand between, since a port cannot be opened twice, as `>/dev/stdout` would.
for stream in stdout stderr; do
    mkfifo -m 666 /run/vm/$stream
    cat /run/vm/$stream >"$(port_named $stream)" &
done
exec 3>/run/vm/stdout 4>/run/vm/stderr

(exec </dev/null >&3 2>&4 3>&- 4>&- && cd "$checkout" && run_command)
status=$?
printf '\0%s%03d' "$end_mark" $status >&3
printf '\0%s%03d' "$end_mark" $status >&4
wait
