from django.contrib.auth.views import LoginView
from django.urls import path

from apps.accounts import views

urlpatterns = [
    path("login", LoginView.as_view(template_name="accounts/login.html"), name="login"),
    path("login/<str:token>", views.login_link),
    path("logout", views.LogoutView.as_view(), name="logout"),
    path("invites/<str:token>", views.invitation),
    path("account", views.account, name="account"),
]
