"""The default learner: RAN-LSH's three steps, record by record, for streams that change."""
