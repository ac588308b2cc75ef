"""One formula a file, behind the protocol of `search.scorer`."""
