"""Each app's `api.py` registers its REST resources, and its `urls.py` has its other pages."""

from django.contrib import admin
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from apps.core.problems import no_such_route
from apps.core.router import router
from useagent.modules import app_modules

app_modules("api")

# Their pages would run any Python function that an operator names.
for model in [model for model in admin.site._registry if model._meta.app_label == "django_q"]:
    admin.site.unregister(model)

urlpatterns = [
    path("api/v1/", include(router.urls)),
    path("api/v1/schema", SpectacularAPIView.as_view(), name="schema"),
    path("api/v1/docs", SpectacularSwaggerSplitView.as_view()),
    path("admin/", admin.site.urls),
    *(path("", include(module)) for module in app_modules("urls")),
    re_path("^api/", csrf_exempt(no_such_route)),
]
