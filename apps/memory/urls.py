from django.urls import path

from apps.accounts.navigation import add_link
from apps.memory import views

add_link("Memory", "/memories", icon="book")

urlpatterns = [path("memories", views.listing), path("memories/<uuid:memory_id>", views.listing)]
