from rest_framework.routers import SimpleRouter

#: Each app registers its viewsets in its own `api.py`.
router = SimpleRouter(trailing_slash=False)
