"""Keep a whole project translated: `sync`, `check`, and the lock file that they share.

A *target* is one translated file. The *lock* has a *record* for each target, with an *entry* for each
message. A *plan* compares a target and its source with that record, and finds what is out of date.
"""
