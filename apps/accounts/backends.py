from typing import Any

from django.contrib.auth.backends import ModelBackend


class MemberBackend(ModelBackend):
    """Someone who is in no organization cannot sign in, and is signed out of the sessions they had."""

    def user_can_authenticate(self, user: Any) -> bool:
        return user.is_active and (user.is_superuser or user.memberships.filter(removed_at=None).exists())
