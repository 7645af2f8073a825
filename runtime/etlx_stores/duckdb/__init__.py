from etlx_stores.adapter import Adapter


class DuckDB(Adapter):
    """It has every default, and its own writer."""
