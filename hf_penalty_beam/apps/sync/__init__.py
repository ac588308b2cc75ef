"""Keep a whole project translated: `sync`, `check`, and the lock that they share."""
