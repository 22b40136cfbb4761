"""`ranlsh check`: whether a worker would run. Nothing here changes anything on a cluster."""
