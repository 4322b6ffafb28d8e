"""Which column plays which role."""

from collections.abc import Mapping, Sequence

from scoring.errors import ScoringError, listed, unknown
from scoring.ingest import headers


def find_roles(
    kind: str,
    header: Sequence[str],
    given: Mapping[str, str],
    remembered: Mapping[str, str],
    used_before: Mapping[str, str],
) -> dict[str, str]:
    """Roles as given, else as in the last file with this header, else as in the last file, else by usual names.

    A role given as an empty name stays empty.
    """
    roles = {}
    for role, wanted in given.items():
        if role not in headers.roles_of(kind):
            raise unknown(f"{kind} role", role, headers.roles_of(kind))
        column = wanted and headers.find(wanted, header)
        if column is None:
            raise unknown("column", wanted, header)
        roles[role] = column
    named = [column for column in roles.values() if column]
    if len(set(named)) < len(named):
        raise ScoringError("--col gives one column two roles.")
    for earlier in (remembered, {role: column for role, column in used_before.items() if column and role != "date"}):
        for role, wanted in earlier.items():
            column = wanted and headers.find(wanted, header)
            if role not in roles and column is not None and (not column or column not in roles.values()):
                roles[role] = column
    for role in headers.roles_of(kind):
        if role not in roles:
            found = [column for column in headers.usual_matches(kind, role, header) if column not in roles.values()]
            # A repeated name was numbered, and is as good a candidate as the first.
            found += [column for column in header if found and column == f"{found[0]}_2"]
            if role == "label" and len(found) > 1:
                raise ScoringError(
                    f"{listed(map(repr, found))} could each be the label. Choose with --col label=COLUMN."
                )
            if found:
                roles[role] = found[0]
    return roles


def require(kind: str, roles: Mapping[str, str], header: Sequence[str], *needed: str) -> None:
    if missing := [role for role in needed if not roles.get(role)]:
        options = " ".join(f"--col {role}=COLUMN" for role in missing)
        raise ScoringError(
            f"It does not look like {kind}: no column was found for {listed(missing)}. "
            f"Its columns are {listed(header, most=12)}. If it is the right file, add {options}."
        )
