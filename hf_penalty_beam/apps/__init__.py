"""The programs around the library: the command, the server, and translating files and projects."""
