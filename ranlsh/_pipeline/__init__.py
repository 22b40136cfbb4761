"""What stands between `Model` and a learner: classes, warm-up, reviews and answers."""
