from django.urls import path

from apps.storage.api import RetentionView
from apps.storage.keeper_views import CheckpointView, PartView

urlpatterns = [
    path("api/v1/retention", RetentionView.as_view()),
    path("keeper/checkpoint", CheckpointView.as_view()),
    path("keeper/checkpoint/parts/<int:number>", PartView.as_view()),
]
