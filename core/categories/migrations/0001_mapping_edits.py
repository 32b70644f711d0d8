"""The log of mapping edits, and of stimuli shown while editing."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "mapping_edits",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("scope", sa.String, nullable=False, index=True),
        sa.Column("change", sa.Integer, nullable=False),
        sa.Column("category", sa.String, nullable=False),
        sa.Column("target", sa.String),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("saw_stimulus", sa.Boolean, nullable=False),
        sa.Column("undone", sa.Boolean, nullable=False),
        sa.Column("made", sa.DateTime, nullable=False),
    )
    op.create_table(
        "reveals",
        sa.Column("scope", sa.String, primary_key=True),
        sa.Column("category", sa.String, primary_key=True),
    )
