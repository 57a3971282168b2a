# Prints why a first installation should leave the service off, if it should.
reason_to_wait() {
    if systemctl -q is-enabled "salt-$role" 2>/dev/null || systemctl -q is-active "salt-$role" 2>/dev/null; then
        # They would share a port, or both run the config's schedule.
        echo "salt-$role uses the same config; see /usr/share/doc/natron-common/migrating.md"
    elif [ "$role" = minion ] &&
        ! grep -qs '^master *:' /etc/salt/minion /etc/salt/minion.d/*.conf /etc/salt/natron-minion; then
        # It would obey the first host that answers to the name "salt".
        echo "/etc/salt/minion names no master; see /usr/share/natron/minion.sample"
    fi
}

# Succeeds, and says why, if the service should stay off.
must_wait() {
    reason=$(reason_to_wait)
    [ -n "$reason" ] || return 1
    echo "natron-$role is not started: $reason"
    echo "When it is set up, run: systemctl enable --now natron-$role"
}
