"""The Content-Security-Policy of every page that does not set its own."""

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

_SHARED = "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
#: With Trusted Types, no script can turn a string into markup. The one policy makes only a worker's address.
STRICT = f"{_SHARED}; require-trusted-types-for 'script'; trusted-types syntax-worker"
#: Unfold evaluates Alpine expressions, and both it and Swagger UI set inline styles. Inline scripts stay forbidden.
THIRD_PARTY = f"{_SHARED}; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'"


class ContentSecurityPolicy(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.get("Content-Type", "").startswith("text/html"):
            borrowed = request.path.startswith(("/admin/", "/api/v1/docs"))
            response.setdefault("Content-Security-Policy", THIRD_PARTY if borrowed else STRICT)
        return response
