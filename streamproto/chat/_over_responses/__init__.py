"""Serves a Chat Completions request from a Responses upstream."""
