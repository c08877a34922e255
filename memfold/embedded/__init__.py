"""A private Postgres and Redis for one data folder, shared by every command that is using the folder."""

from memfold.embedded.servers import EmbeddedServers, embedded_servers

__all__ = ["EmbeddedServers", "embedded_servers"]
