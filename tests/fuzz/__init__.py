"""No single record may stop the worker: odd and damaged ones, in every format and envelope."""
