import gc

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver
from django.utils.module_loading import import_string

application = get_wsgi_application()
# Loading every view and the click decoder now spares the first visitor the wait.
get_resolver().check()
import_string("annotate.clicks.answering.warm_up")()
import_string("annotate.withdrawal.memory.keep_watch")()
# Otherwise some request in every few hundred would wait while the collector walked all that was just loaded.
gc.freeze()
