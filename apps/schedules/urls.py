from django.urls import path

from apps.accounts.navigation import add_link
from apps.schedules import views

add_link("Schedules", "/schedules", icon="clock")

urlpatterns = [
    path("schedules", views.index, name="schedules"),
    path("schedules/new", views.form, name="new_schedule"),
    path("schedules/<uuid:pk>", views.detail, name="schedule"),
    path("schedules/<uuid:pk>/edit", views.form, name="edit_schedule"),
]
