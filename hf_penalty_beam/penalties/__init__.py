"""One formula per file, each with the statistic that it is fitted from."""
