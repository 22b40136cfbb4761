"""The learners. They see encoded records and class numbers, and nothing else."""
