"""Django's settings. docs/deployment.md lists the environment variables."""

import sys
from pathlib import Path

import django_stubs_ext
import environ
import tzlocal
from django.utils.functional import lazy

from annotate.runtime import home, postgres

django_stubs_ext.monkeypatch()
env = environ.Env()
PACKAGE = Path(__file__).parent

# Lazy, so that reading the settings writes nothing.
SECRET_KEY = env.str("LITHOTRACE_SECRET_KEY", default="") or lazy(home.secret_key, str)()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("LITHOTRACE_HOSTS", default=[])]

PRIVATE_DATABASE = not env.str("DATABASE_URL", default="")
DATABASES = {"default": {**(postgres.CONNECTION if PRIVATE_DATABASE else env.db_url()), "CONN_MAX_AGE": None}}
# Otherwise each thread would fail one request after the database has restarted.
DATABASES["default"]["CONN_HEALTH_CHECKS"] = True
# The defaults suit spinning disks and long reports: pages would scan whole tables, and wait for a compiler.
_PLANNER = "-c random_page_cost=1.1 -c jit=off"
if PRIVATE_DATABASE:
    DATABASES["default"]["OPTIONS"] = {"options": _PLANNER}
else:
    # A host that loses power closes no connection. By default, its locks would be held for two hours.
    _keepalives = {"keepalives_idle": 20, "keepalives_interval": 5, "keepalives_count": 4}
    _on_server = [_PLANNER, *(f"-c tcp_{name}={value}" for name, value in _keepalives.items())]
    _given = DATABASES["default"].get("OPTIONS", {})
    _options = " ".join([*_on_server, _given.get("options", "")])
    DATABASES["default"]["OPTIONS"] = {"connect_timeout": 10, **_keepalives, **_given, "options": _options}
# In the database, so that every web process counts the same failed sign-ins.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", default="")

MEDIA_ROOT = home.HOME / "files"
STORAGES: dict[str, dict[str, object]] = {
    "default": {"BACKEND": "annotate.runtime.storage.DurableStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if _bucket := env.str("LITHOTRACE_S3_BUCKET", default=""):
    STORAGES["default"] = {"BACKEND": "annotate.runtime.bucket.BucketStorage", "OPTIONS": {"bucket_name": _bucket}}
STORE_NAME = f"the bucket {_bucket}" if _bucket else str(MEDIA_ROOT)
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20

PRODUCT_APPS = [
    *("accounts", "jobs", "studies", "cases", "labs", "sam"),
    *("tracing", "review", "learning", "clicks", "rounds", "specimens", "papillae", "editor"),
    *("merging", "imports", "exports", "reports", "operations", "withdrawal"),
]
INSTALLED_APPS = [
    "annotate.runtime",
    "annotate.tallies",
    *(f"annotate.{app}" for app in PRODUCT_APPS),
    "benchmarks",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_filters",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "knox",
    "pgtrigger",
    "rest_framework",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "annotate.web.middleware.ProductMiddleware",
    "annotate.accounts.idle.extend_while_active",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "annotate.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [PACKAGE / "web/templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                "django.templatetags.static",
                "django.contrib.humanize.templatetags.humanize",
                "annotate.studies.tabs",
                "annotate.web.tags",
            ],
        },
    }
]
FORM_RENDERER = "annotate.web.forms.Renderer"
MESSAGE_TAGS = {20: "info", 25: "good", 30: "warn", 40: "bad"}
STATIC_URL = "/static/"
STATICFILES_DIRS = [PACKAGE / "static"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 0

LANGUAGE_CODE = "en-gb"
USE_I18N = False
TIME_ZONE = env.str("LITHOTRACE_TIME_ZONE", default="") or tzlocal.get_localzone_name() or "UTC"
DATE_FORMAT = "j M Y"

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["annotate.accounts.sessions.Backend"]
SESSION_ENGINE = "annotate.accounts.sessions"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
# Cookies ignore ports, so other programs on localhost would share Django's default names.
SESSION_COOKIE_NAME = "lithotrace_session"
SESSION_COOKIE_AGE = 60 * env.int("LITHOTRACE_IDLE_MINUTES", default=60)
PASSWORD_RESET_TIMEOUT = 24 * 3600
ACCOUNT_ADAPTER = "annotate.accounts.adapters.PasswordAdapter"
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_RATE_LIMITS = {"login_failed": "30/m/ip,10/15m/key"}
MFA_TOTP_ISSUER = "Lithotrace"
SOCIALACCOUNT_ADAPTER = "annotate.accounts.adapters.ProviderAdapter"
OIDC_ISSUER = env.str("LITHOTRACE_OIDC_ISSUER", default="")
if OIDC_ISSUER:
    _provider = {
        "provider_id": "hospital",
        "name": env.str("LITHOTRACE_OIDC_NAME", default="your hospital account"),
        "client_id": env.str("LITHOTRACE_OIDC_CLIENT_ID"),
        "secret": env.str("LITHOTRACE_OIDC_SECRET"),
        "settings": {"server_url": OIDC_ISSUER},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider], "OAUTH_PKCE_ENABLED": True}}

# "direct": this server holds the certificate. "proxy": one proxy in front of it does.
TLS = env.str("LITHOTRACE_TLS", default="")
if TLS not in ("", "direct", "proxy"):
    sys.exit(f'LITHOTRACE_TLS is "{TLS}". Set it to "direct" or "proxy", or leave it unset.')
if TLS:
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # Django suggests binding every subdomain, and browsers' built-in lists, to HTTPS. That is the hospital's to decide.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
    SECURE_REDIRECT_EXEMPT = ["^health/"]
if TLS == "proxy":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    ALLAUTH_TRUSTED_PROXY_COUNT = 1

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "knox.auth.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": [
        "annotate.web.inputs.CheckedJSONParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "annotate.web.api.Pages",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    # The schema describes the API. Answering OPTIONS would need a serializer on every view.
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "annotate.web.errors.answer_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Lithotrace API",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": r"/api/(studies/\{slug\}/(?=.))?",
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    # Choices stay inline: many models have a "state", and named enums would collide.
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"discreet": {"()": "annotate.operations.logs.WithoutIdentifiers"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "discreet"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"level": "ERROR"}},
}
