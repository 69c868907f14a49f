from django.urls import path

from apps.accounts.navigation import add_link
from apps.workpieces import views

add_link("Workpieces", "/workpieces", icon="file")

urlpatterns = [
    path("workpieces", views.listing),
    path("workpieces/<uuid:piece_id>", views.reading),
    path("workpieces/<uuid:piece_id>/edit", views.editing),
    path("workpieces/<uuid:piece_id>/history", views.history),
]
