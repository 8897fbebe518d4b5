"""The Hypothesis strategies. No module outside this package imports Hypothesis."""
