"""Why a model answers as it does: for one record, and over all of them."""
