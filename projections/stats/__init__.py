"""Counts for people: holdings, throughput and usage."""
