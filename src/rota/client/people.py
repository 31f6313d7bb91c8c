"""People, and one's own account."""

from rota.client.client import Client
from rota.client.transport import path_part
from rota.core.people_views import Account, AuditEntry, Credential, Door, Invited, Link, NewCredential, NewUser, User
from rota.core.views import Page


class PeopleClient:
    def __init__(self, client: Client) -> None:
        self._request = client.transport.request

    def users(self) -> list[User]:
        return self._request("GET", "users")["items"]

    def add(self, name: str, role: str = "member", token: bool = True) -> NewUser:
        return self._request("POST", "users", body={"name": name, "role": role, "token": token})

    def invite(self, name: str) -> Link:
        return self._request("POST", f"users/{path_part(name)}/invitation")

    def set_role(self, name: str, role: str) -> User:
        return self._request("PATCH", f"users/{path_part(name)}", body={"role": role})

    def disable(self, name: str) -> User:
        return self._request("POST", f"users/{path_part(name)}/disable")

    def enable(self, name: str) -> User:
        return self._request("POST", f"users/{path_part(name)}/enable")

    def remove(self, name: str) -> User:
        return self._request("DELETE", f"users/{path_part(name)}")

    def account(self) -> Account:
        return self._request("GET", "account")

    def tokens(self, user: str | None = None) -> list[Credential]:
        return self._request("GET", "tokens", {"user": user})["items"]

    def make_token(
        self, label: str, scope: str = "full", expires: str | None = None, user: str | None = None
    ) -> NewCredential:
        return self._request("POST", "tokens", body={"label": label, "scope": scope, "expires": expires, "user": user})

    def revoke_token(self, id: str) -> Credential:
        return self._request("DELETE", f"tokens/{path_part(id)}")

    def sessions(self, user: str | None = None) -> list[Credential]:
        return self._request("GET", "sessions", {"user": user})["items"]

    def end_session(self, id: str) -> Credential:
        return self._request("DELETE", f"sessions/{path_part(id)}")

    def sign_in_link(self) -> Link:
        return self._request("POST", "account/link")

    def change_password(self, password: str, current: str | None = None) -> User:
        return self._request("POST", "account/password", body={"password": password, "current": current})

    def audit(self, **only: object) -> Page[AuditEntry]:
        """Takes `user`, `action`, `search`, `since`, `refused`, `cursor` and `limit`."""
        return self._request("GET", "audit", only)


class DoorClient:
    """What needs no token."""

    def __init__(self, client: Client, browser: str | None = None) -> None:
        self._request, self._browser = client.transport.request, browser

    def ways_in(self) -> Door:
        return self._request("GET", "door")

    def sign_in(self, **proof: str) -> NewCredential:
        """With `name` and `password`, or `token`, or `link`."""
        return self._request("POST", "sessions", body={**proof, "browser": self._browser})

    def look_at_invitation(self, code: str) -> Invited:
        return self._request("POST", "invitations/look", body={"code": code})

    def accept_invitation(self, code: str, password: str) -> NewCredential:
        body = {"code": code, "password": password, "browser": self._browser}
        return self._request("POST", "invitations/accept", body=body)
