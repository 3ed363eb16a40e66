"""`tagwright user` and `tagwright token`."""

import sys
from typing import Annotated, Any

import typer

from tagwright.api.printing import AsJson, local_time, print_json, print_table
from tagwright.api.terminal import DEFAULT_DATA, Data, connected

users = typer.Typer(help="Manage who can sign in to the running service.", no_args_is_help=True)
tokens = typer.Typer(help="Manage the API tokens of the running service.", no_args_is_help=True)

_ROLES = "viewer, operator, engineer or admin."
Email = Annotated[str, typer.Argument(help="The user's e-mail address.")]
Role = Annotated[str, typer.Option(help=_ROLES)]


def _new_password() -> str:
    """Never an argument, which the shell's history and the list of processes would show."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")


def _one(group: str, key: str) -> str:
    from tagwright.api.client import in_path

    return f"/{group}/{in_path(key)}"


@users.command("list")
def list_users(data: Data = DEFAULT_DATA, json_output: AsJson = False) -> None:
    """List the users."""
    with connected(data) as client:
        zone = client.zone
        found = list(client.each("/users", "users"))
    if json_output:
        return print_json({"users": found})
    rows = [(user["email"], user["role"], local_time(user["createdAt"], zone), user["id"]) for user in found]
    print_table(("EMAIL", "ROLE", "CREATED", "ID"), rows, "There are no users yet.")


@users.command("add")
def add_user(email: Email, role: Role = "viewer", data: Data = DEFAULT_DATA) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    with connected(data) as client:
        user = client.send("POST", "/users", {"email": email, "role": role, "password": _new_password()})
    typer.echo(f"{user['email']} can now sign in as {user['role']} at {client.address.public_url}.")


@users.command("password")
def set_password(email: Email, data: Data = DEFAULT_DATA) -> None:
    """Give a user a new password, which signs that user out everywhere."""
    with connected(data) as client:
        user = client.get(_one("users", email))
        client.send("PUT", _one("users", user["id"]), {"password": _new_password()})
    typer.echo(f"{user['email']} has a new password.")


@users.command("role")
def set_role(
    email: Email, role: Annotated[str, typer.Argument(help=_ROLES)], data: Data = DEFAULT_DATA
) -> None:
    """Give a user another role."""
    with connected(data) as client:
        user = client.send("PUT", _one("users", email), {"role": role})
    typer.echo(f"{user['email']} now has the role {user['role']}.")


@users.command("remove")
def remove_user(email: Email, data: Data = DEFAULT_DATA) -> None:
    """Remove a user."""
    with connected(data) as client:
        client.send("DELETE", _one("users", email))
    typer.echo(f"{email} is removed.")


@tokens.command("list")
def list_tokens(data: Data = DEFAULT_DATA, json_output: AsJson = False) -> None:
    """List the tokens."""
    with connected(data) as client:
        zone = client.zone
        found = list(client.each("/tokens", "tokens"))
    if json_output:
        return print_json({"tokens": found})
    rows = [
        (each["name"], each["role"], each["createdBy"], local_time(each["expiresAt"], zone)) for each in found
    ]
    print_table(("NAME", "ROLE", "CREATED BY", "EXPIRES"), rows, "There are no tokens.")


@tokens.command("add")
def add_token(
    name: Annotated[str, typer.Argument(help="What it is for. Records show it as token:NAME.")],
    role: Role = "viewer",
    days: Annotated[
        float | None, typer.Option(help="How long it works. Left out, until it is revoked.")
    ] = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Make a token and print it. Nothing can show it again."""
    new: dict[str, Any] = {"name": name, "role": role, "expiresInDays": days}
    with connected(data) as client:
        typer.echo(client.send("POST", "/tokens", new)["token"])


@tokens.command("revoke")
def revoke_token(
    name: Annotated[str, typer.Argument(help="The token's name.")], data: Data = DEFAULT_DATA
) -> None:
    """Revoke a token. For admin.token, a new one takes its place."""
    with connected(data) as client:
        client.send("DELETE", _one("tokens", name))
    typer.echo(f"{name} is revoked.")


def register(app: typer.Typer) -> None:
    app.add_typer(users, name="user")
    app.add_typer(tokens, name="token")
