import pytest

from support import etl

pytestmark = pytest.mark.extra

OWN = {"Origin": "http://localhost"}


@pytest.fixture
def visitor(site):
    return site.app.test_client()


@pytest.fixture
def member(site):
    client = site.app.test_client()
    client.get("/", query_string={"token": site.token})
    return client


def every_route(site):
    values = {"id": 1, "number": 1, "mode": "drop", "action": "pause"}
    for rule in site.app.url_map.iter_rules():
        if rule.endpoint != "static":
            path = rule.build({name: values[name] for name in rule.arguments})[1]
            yield from ((method, path) for method in rule.methods)


def test_every_route_needs_the_token(site, visitor, project):
    site.add(project, etl(a="SELECT 1"), name="Payroll")
    routes = list(every_route(site))
    assert ("POST", "/pipelines/1/drop") in routes
    for method, path in routes:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
            response = visitor.open(path, method=method, headers=OWN | headers)
            assert response.status_code == 401, (method, path)
            assert "Payroll" not in response.text


@pytest.mark.parametrize(
    "origin", ["http://other.example", "http://localhost:8000", "http://localhost.example", "null"]
)
def test_every_route_refuses_another_origin(site, member, origin):
    for method, path in every_route(site):
        response = member.open(path, method=method, headers={"Origin": origin})
        assert response.status_code == 403, (method, path)


def test_a_cookie_changes_nothing_without_an_origin(site, member, project):
    site.add(project, etl(a="SELECT 1"))
    form = {"name": "q", "was": "p"}
    assert member.post("/pipelines/1/name", data=form).status_code == 403
    assert member.post("/pipelines/1/name", data=form, headers=OWN).status_code == 303


def test_another_site_may_link_but_not_embed(member):
    def status(destination):
        headers = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": destination}
        return member.get("/", headers=headers).status_code

    assert [status(each) for each in ("document", "script", "iframe")] == [200, 403, 403]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("127.0.0.1:1", 200),
        ("[::1]:8470", 200),
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("", 403),
    ],
)
def test_only_known_host_names_are_served(site, host, status):
    response = site.client.get("/", environ_overrides={"HTTP_HOST": host})
    assert response.status_code == status


def test_the_link_signs_in_and_leaves_the_token_behind(site, visitor):
    assert visitor.get("/?token=wröng").status_code == 401
    response = visitor.get("/", query_string={"token": f" http://localhost/?token={site.token}\n"})
    cookie = response.headers["Set-Cookie"]
    assert response.location == "/"
    assert "HttpOnly" in cookie
    assert site.token not in cookie
    page = visitor.get("/")
    assert page.status_code == 200
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


@pytest.mark.parametrize("path", ["//other.example", "/%5Cother.example", "/%2Fother.example"])
def test_signing_in_leads_to_no_other_site(site, visitor, path):
    url = f"http://localhost{path}?token={site.token}"
    assert visitor.get(url).location == "/"


def test_behind_a_proxy(site):
    from etlx_console.web.app import create_app
    from etlx_console.web.guard import Access

    client = create_app(site.console, Access(site.token, "https://etl.example")).test_client()
    place = {"base_url": "https://etl.example", "headers": {"Origin": "https://etl.example"}}
    assert "Secure" in client.get(f"/?token={site.token}", **place).headers["Set-Cookie"]
    assert client.post("/runs/1/cancel", **place).status_code == 303
