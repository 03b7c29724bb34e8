from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

application = get_wsgi_application()
# Loading every view now spares the first visitor the wait.
get_resolver().check()
