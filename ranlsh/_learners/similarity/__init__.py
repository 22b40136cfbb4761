"""Three similarities of a record to a set, and two classifiers that run on any of them.

After Režnáková, Tencer and Cheriet (2016), whose equation numbers are used here.
docs/model.md says which parts are reconstructions.
"""
