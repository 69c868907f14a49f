from django.urls import path

from apps.slack import api, views

urlpatterns = [
    path("api/v1/slack", api.WorkspaceView.as_view()),
    path("api/v1/slack/manifest", api.ManifestView.as_view()),
    path("slack/events/<uuid:organization_id>", views.events),
    path("slack/link/<str:token>", views.link),
]
