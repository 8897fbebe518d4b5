"""The scripts of the scenarios, with one module for each subject."""
