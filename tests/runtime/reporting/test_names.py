import pytest

from etlx_plan.openlineage.names import Names
from support import etl

SECRET = "made-up-value"


def name_of(project, connection, source="t", **environment):
    plan = project.compile(etl(a=f"SELECT x FROM {source}", connection=connection))
    [dataset] = plan.datasets
    return " ".join(Names(plan, {}, environment).of(dataset))


@pytest.mark.parametrize(
    ("connection", "expected"),
    [
        ("duckdb:data/w.duckdb", "duckdb://data/w.duckdb w.main.t"),
        ("sqlite3:/srv/my data.db", "sqlite:///srv/my%20data.db my%20data.main.t"),
        (f"postgres:host=db dbname=shop password={SECRET}", "postgres://db:5432 shop.public.t"),
        (
            f"postgres://ann:{SECRET}@db:6543/shop?sslmode=require",
            "postgres://db:6543 shop.public.t",
        ),
        ("postgres://[::1]/shop", "postgres://[::1]:5432 shop.public.t"),
        ("postgres:@ENV.DSN", "postgres://ENV.DSN public.t"),
        ("postgres:host=@ENV.H port=@ENV.P dbname=shop", "postgres://ENV.H shop.public.t"),
        ("mysql:host=db database=shop", "mysql://db:3306 shop.t"),
        ("ATTACH 'ducklake:lake.ducklake' AS l", "ducklake://lake.ducklake main.t"),
        (
            f"ATTACH 'ducklake:postgres:host=db password={SECRET} dbname=c' AS l",
            "ducklake://db/c main.t",
        ),
    ],
)
def test_tables(project, connection, expected):
    assert name_of(project, connection) == expected


def test_a_mysql_schema_is_a_database(project):
    assert name_of(project, "mysql:host=db database=shop", "crm.t") == "mysql://db:3306 crm.t"


@pytest.mark.parametrize(
    ("dsn", "expected"),
    [
        (f"host=db port=1 password='{SECRET} host=x' dbname=shop", "postgres://db:1 shop.public.t"),
        (f"postgresql://ann:a@{SECRET}@db/shop", "postgres://db:5432 shop.public.t"),
        (f"postgresql://{SECRET}:1/x@db/shop", "postgres://ENV.DSN public.t"),
        (f"postgresql://db/shop?password=a@{SECRET}", "postgres://ENV.DSN public.t"),
        (SECRET, "postgres://ENV.DSN public.t"),
    ],
)
def test_a_dsn_in_the_environment_gives_only_its_address(project, dsn, expected):
    assert name_of(project, "postgres:@ENV.DSN", DSN=dsn) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("./in/trips_{YYYY-MM}.csv", "file in/trips_YYYY-MM.csv"),
        ("@ENV.HIDDEN/x.csv", "file ENV.HIDDEN/x.csv"),
        ("s3a://lake/raw/*.parquet", "s3://lake raw/*.parquet"),
        ("s3://@ENV.BUCKET/@ENV.HIDDEN/x.csv", "s3://lake ENV.HIDDEN/x.csv"),
        ("abfss://raw@a.dfs.core.windows.net/x.csv", "abfss://raw@a.dfs.core.windows.net /x.csv"),
        ("wasbs://@ENV.BUCKET@a.example.com/x.csv", "wasbs://lake@a.example.com /x.csv"),
        ("https://@ENV.LOGIN/x.csv", "https://ENV.LOGIN /x.csv"),
        (f"https://a:{SECRET}@example.com/a%20b.csv?k={SECRET}", "https://example.com /a%20b.csv"),
        ("https://a:@ENV.HIDDEN@example.com/x.csv", "https://example.com /x.csv"),
    ],
)
def test_files(project, path, expected):
    environment = {"HIDDEN": SECRET, "BUCKET": "lake", "LOGIN": f"a:{SECRET}@example.com"}
    assert name_of(project, "duckdb:", f"'{path}'", **environment) == expected
