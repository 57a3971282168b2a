//! Salt's safety switches: frozen states, blackouts and the master's user.
