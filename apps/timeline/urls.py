from django.urls import path

from apps.timeline import views

urlpatterns = [
    path("", views.threads),
    path("threads/<uuid:thread_id>", views.thread),
    path("runs/<uuid:run_id>/output", views.output),
]
