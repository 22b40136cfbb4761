"""RAN-LSH as published by Ali, Fukase and Ozawa (2016), and its two baselines.

Algorithm and equation numbers are the paper's. docs/model.md lists where its text needed a reading.
"""
