"""Turning an uploaded PDF, DOCX or HTML file into markdown."""
