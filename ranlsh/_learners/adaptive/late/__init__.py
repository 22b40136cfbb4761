"""What the learner does while labels come late.

By the time a late label comes, the network has learned that record's neighbours in time, so it
would now answer far better than it did. Whatever is fitted to that answer is fitted to a task that
nobody set. So the learner keeps a copy of itself about as old as the labels are late, has the copy
answer each labelled record as it was served, and fits its confidence and its distance to that.
"""
