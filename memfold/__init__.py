"""The command, settings, migrations, wiring and the embedded servers."""
