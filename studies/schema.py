"""The tables. Times are seconds since 1970, in UTC."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("title", Text, nullable=False, unique=True),
    Column("design", JSON, nullable=False),
    Column("material", JSON, nullable=False),
    Column("launched_at", Double, nullable=False),
    Column("is_open", Boolean, nullable=False),
    Column("n_enrolled", Integer, nullable=False),
    Column("n_withdrawn", Integer, nullable=False),
)

pictures = Table(
    "pictures",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("png", LargeBinary, nullable=False),
)

links = Table(
    "links",
    metadata,
    Column("token", Text, primary_key=True),
    Column("study_id", ForeignKey("studies.id"), nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("label", Text),
)

raters = Table(
    "raters",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_id", ForeignKey("studies.id"), nullable=False),
    Column("number", Integer, nullable=False),
    Column("token", Text, nullable=False, unique=True),
    Column("link", ForeignKey("links.token"), nullable=False),
    Column("seat", Text, nullable=False),  # tells the raters of one link apart
    Column("is_pilot", Boolean, nullable=False),
    Column("group_number", Integer, nullable=False),
    Column("n_trials", Integer, nullable=False),
    Column("n_answers", Integer, nullable=False),
    Column("n_failed_catches", Integer, nullable=False),
    Column("consented_at", Double, nullable=False),
    Column("last_seen_at", Double, nullable=False),
    Column("age", Integer),
    Column("gender", Text),
    Column("prolific_pid", Text),
    Column("prolific_study", Text),
    Column("prolific_session", Text),
    Column("ruled_in", Boolean),  # the researcher's ruling; null leaves it to the design's rules
    Column("ruling_reason", Text),
    UniqueConstraint("study_id", "number"),
    UniqueConstraint("link", "seat"),
)

trials = Table(
    "trials",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("rater_id", ForeignKey("raters.id", ondelete="CASCADE"), nullable=False),
    Column("number", Integer, nullable=False),
    Column("task", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("stimulus", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("second_version", Text),
    Column("truth", Text),
    Column("options", JSON, nullable=False),
    Column("pictures", JSON, nullable=False),
    UniqueConstraint("rater_id", "number"),
)

answers = Table(
    "answers",
    metadata,
    Column("trial_id", ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True),
    Column("response", Text),  # null, like a null rating, is "cannot tell"
    Column("rating", Integer),
    Column("second_rating", Integer),
    Column("passed", Boolean),
    Column("response_ms", Integer, nullable=False),
    Column("focus_losses", Integer, nullable=False),
    Column("viewport_width", Integer, nullable=False),
    Column("viewport_height", Integer, nullable=False),
    Column("picture_width", Integer, nullable=False),
    Column("pixel_ratio", Double, nullable=False),
    Column("stored_at", Double, nullable=False),
)

reviews = Table(
    "reviews",
    metadata,
    Column("study_id", ForeignKey("studies.id"), primary_key=True),
    Column("digest", Text, primary_key=True),  # of category and text: a withdrawal leaves no text
    Column("grade", Text, nullable=False),
)
