VERSION = "0.1.0"
# The newest Alembic revision, which is the version of everything that a workspace stores.
REVISION = "0006"
