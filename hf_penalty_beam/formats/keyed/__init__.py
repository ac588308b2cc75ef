"""Files of keyed messages. A reader gives a tree of entries and spells a value; the rest is shared."""
