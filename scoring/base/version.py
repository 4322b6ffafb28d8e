VERSION = "0.2.0"
# The newest Alembic revision, which is the version of everything that a workspace stores.
REVISION = "0006"
