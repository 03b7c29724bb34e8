from django.urls import path

from annotate.clicks import api as endpoints
from annotate.clicks import views

pages = [path("studies/<slug:slug>/models/stock-decoder/", views.stock_decoder, name="stock-decoder")]
api = [
    path("studies/<slug:slug>/models/stock-decoder/", endpoints.stock_decoder, name="stock-decoder"),
    path("frames/<int:pk>/clicks/", endpoints.click, name="clicks"),
]
