from django.urls import path

from annotate.sam import api as endpoints
from annotate.sam import views

pages = [path("studies/<slug:slug>/models/stock-decoder/", views.stock_decoder, name="stock-decoder")]
api = [
    path("studies/<slug:slug>/models/stock-decoder/", endpoints.stock_decoder, name="stock-decoder"),
    path("frames/<int:pk>/clicks/", endpoints.click, name="clicks"),
    path("frames/<int:pk>/propagations/", endpoints.propagate, name="propagations"),
    path("frames/<int:pk>/suggestions/", endpoints.suggestions, name="suggestions"),
]
