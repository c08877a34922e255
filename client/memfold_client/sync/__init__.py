"""Keeping a folder and a subject's path files in step. It is a command; its modules are not a public interface."""
