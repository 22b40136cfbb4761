"""Who is answered: by token, by Host and by Origin."""

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from starlette.testclient import TestClient

from ranlsh_worker.http.guards import Gates
from tests.support.commands import ranlsh
from tests.support.http import serve


def client(host, api=None, page=None):
    """In this process, so that nothing listens off loopback."""

    async def answer(request):
        return Response()

    gates = Gates.of(host, api, page)
    guards = {"/api": gates.api, "/page": gates.page, "/either": gates.either}
    routes = [Route(path, guard(answer), methods=["GET", "POST"]) for path, guard in guards.items()]
    return TestClient(Starlette(routes=routes), "http://localhost:8080")


def statuses(client, **how):
    return [client.post(path, **how).status_code for path in ("/api", "/page", "/either")]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_off_loopback_each_part_needs_its_own_token():
    both, only_api = client("0.0.0.0", "a", "p"), client("0.0.0.0", api="a")
    assert statuses(both) == statuses(both, headers=bearer("wrong")) == [401, 401, 401]
    assert statuses(both, headers=bearer("a")) == [200, 401, 200]
    assert statuses(both, auth=("anyone", "p")) == [401, 200, 200]
    assert statuses(only_api) == [401, 403, 401]
    assert statuses(only_api, headers=bearer("a")) == [200, 403, 200]


def test_on_loopback_a_token_that_is_set_guards_all_that_it_can_open():
    assert statuses(client("127.0.0.1")) == [200, 200, 200]
    assert statuses(client("127.0.0.1", api="a")) == [401, 200, 200]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost:8080"}, 200),
        ({"Host": "[::1]:8080"}, 200),
        ({"Origin": "https://shop.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "shop.example:8080", "Origin": "http://shop.example:8080"}, 403),
        ({"Host": "localhost.shop.example"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
    ],
)
def test_another_site_in_the_browser_can_neither_read_nor_post(headers, status):
    own = client("127.0.0.1")
    assert statuses(own, headers=headers) == [status] * 3
    assert own.get("/either", headers=headers).status_code == status


def test_every_route_but_the_probes_is_guarded(shop):
    server = serve(shop, RANLSH_API_TOKEN="s3cret-a", RANLSH_PAGE_TOKEN="s3cret-p")
    paths = server.get("/openapi.json", headers=bearer("s3cret-a")).json()["paths"]
    for path, operations in (paths | {"/openapi.json": ["get"]}).items():
        for method in operations:
            status = server.request(method, path.format(name=shop.name)).status_code
            assert (status == 401) == (path not in ("/healthz", "/readyz")), path
    assert server.post("/predict", {"amount": 1}, headers=bearer("s3cret-a")).ok
    foreign = bearer("s3cret-a") | {"Origin": "https://shop.example"}
    assert server.post("/predict", {"amount": 1}, headers=foreign).status_code == 403
    server.stop()
    assert "s3cret" not in server.process.output


def test_it_does_not_start_where_it_cannot_serve(shop):
    assert "RANLSH_API_TOKEN" in ranlsh(shop, "serve", "--host", "0.0.0.0", fails=True)
    taken = shop.command("serve", "--name", shop.name, "--port", shop.server.port)
    assert "Choose another --port" in taken.error()
