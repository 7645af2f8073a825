"""DuckLake."""

from etlx_stores.adapter import Adapter


class DuckLake(Adapter):
    label = "DuckLake"
