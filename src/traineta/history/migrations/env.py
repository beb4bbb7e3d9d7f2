"""Alembic runs this file, on the connection that `database.connect` hands it."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="traineta_version"
)
with context.begin_transaction():
    context.run_migrations()
