import factory
from django.contrib.auth.models import User
from factory.django import DjangoModelFactory

from apps.accounts.models import Member, Organization


class OrganizationFactory(DjangoModelFactory):
    name = factory.Sequence("organization-{}".format)

    class Meta:
        model = Organization


class UserFactory(DjangoModelFactory):
    username = factory.Sequence("user-{}".format)

    class Meta:
        model = User


class MemberFactory(DjangoModelFactory):
    organization = factory.SubFactory(OrganizationFactory)
    user = factory.SubFactory(UserFactory)
    role = "member"

    class Meta:
        model = Member
