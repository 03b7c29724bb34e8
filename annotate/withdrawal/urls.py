from django.urls import path

from annotate.withdrawal import views
from annotate.withdrawal.api import Withdrawal

pages = [path("studies/<slug:slug>/patients/<int:pk>/withdrawal/", views.withdraw, name="withdrawal")]
api = [path("patients/<int:pk>/withdrawal/", Withdrawal.as_view(), name="withdrawal")]
