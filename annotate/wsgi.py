import gc

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

application = get_wsgi_application()

from annotate.clicks.answering import warm_up  # noqa: E402
from annotate.withdrawal.memory import keep_watch  # noqa: E402

# Loading every view and the click decoder now spares the first visitor the wait.
get_resolver().check()
warm_up()
keep_watch()
# Otherwise some request in every few hundred would wait while the collector walked all that was just loaded.
gc.freeze()
