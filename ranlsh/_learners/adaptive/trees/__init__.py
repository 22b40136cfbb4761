"""Boosted trees for the rare one of two classes.

Such a stream has few positives, much noise, and often sharp rules: an amount over a limit, or two
signs together. A step for each record forgets most of what a positive has to tell. So the learner
keeps the records that were hard to answer, and keeps fitting small trees to them. The trees and
the network learn apart, and each counts in the answer as much as it has served well.
"""
