from importlib import import_module

from django.conf import settings
from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

_apps = [import_module(f"annotate.{app}.urls") for app in settings.PRODUCT_APPS]
_api = [
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path(
        "docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema", template_name="api_docs.html"), name="docs"
    ),
    *(route for app in _apps for route in app.api),
]
handler500 = "annotate.web.errors.server_error"
urlpatterns = [path("api/", include((_api, "api"))), *(route for app in _apps for route in app.pages)]
