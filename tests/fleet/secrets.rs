//! Secrets stay out of results, errors, logs, events, the journal and the store.
