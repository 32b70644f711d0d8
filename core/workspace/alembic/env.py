"""Alembic's entry point. `open_database` supplies the connection and the revisions."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
