# Runs in a host's /bin/sh, as the user of the job. It finds a folder for the agent, takes the agent from standard
# input if that is not there yet, and starts it. `bootstrap.rs` adds the call of `start`.

say() {
    printf '\nnatron-ssh: %s\n' "$*"
}

# Tells whether only this user and root can change what the path of the current folder leads to.
has_safe_parents() {
    set -- /
    parent=$PWD
    while parent=${parent%/*} && [ -n "$parent" ]; do
        set -- "$@" "$parent"
    done
    listing=$(ls -ldn "$@") || return
    printf '%s\n' "$listing" | while read -r mode _ owner _; do
        [ "$owner" = 0 ] || [ "$owner" = "$uid" ] || exit 1
        case $mode in
        ?????????[tT]*) ;;
        ?????w* | ????????w*) exit 1 ;;
        esac
    done
}

# enter FOLDER: makes it if need be, and enters it if no other user can have put anything there. Otherwise sets $reason.
# The checks are made from inside, so that nobody can swap the folder after them.
enter() {
    reason='it cannot be made'
    [ -d "$1" ] || (umask 022 && mkdir -p "${1%/*}/" && mkdir -m 700 "$1") 2>/dev/null || [ -d "$1" ] || return
    reason='it is a link, or not private to this user'
    cd -P "${1%/*}/" 2>/dev/null || return
    expected=${PWD%/}/${1##*/}
    cd -P "$expected" 2>/dev/null && [ "$PWD" = "$expected" ] && [ -O . ] || return
    case $(ls -ldn .) in
    drwx--[-S]---*) ;;
    *) return 1 ;;
    esac
    reason='another user can write to a folder above it'
    has_safe_parents
}

can_run_programs() {
    reason='it cannot be written to, or is mounted with noexec'
    (printf '#!/bin/sh\n' >"probe.$$" && chmod 700 "probe.$$" && "./probe.$$") 2>/dev/null
    set -- $?
    rm -f "probe.$$"
    [ "$1" = 0 ] || rmdir "$PWD" 2>/dev/null
    return "$1"
}

has_agent() {
    [ -f "$agent" ] && [ -x "$agent" ] && [ "$(wc -c <"$agent")" -eq "$size" ]
}

# The agent gets its name only once its hash is right. Those of other versions go.
receive_agent() {
    say upload
    if head -c "$size" >"upload.$$" && [ "$(sha256sum <"upload.$$")" = "$hash  -" ] && chmod 700 "upload.$$"; then
        for old in agent-*; do
            [ "$old" = "$agent" ] || rm -f "$old"
        done
        mv -f "upload.$$" "$agent"
    else
        rm -f "upload.$$"
        echo "The agent did not arrive whole in $PWD." >&2
        return 1
    fi
}

# start HASH SIZE FLAG LOG_LEVEL FOLDER...
start() {
    hash=$1 size=$2 flag=$3 level=$4 agent=agent-$1 problems=''
    shift 4
    for folder; do
        if enter "$folder" && { has_agent || can_run_programs; }; then
            has_agent || receive_agent || exit
            say "start $PWD/$agent"
            exec "./$agent" "$flag" "$level"
        fi
        problems="$problems
$folder: $reason"
    done
    printf '%s\n' "$problems" >&2
    say homeless
    exit 1
}

uid=$(id -u)
